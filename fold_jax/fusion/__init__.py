"""Learning from pair scores: FoldHSpherePro's forest, and DeepSVM-fold's SVM."""
