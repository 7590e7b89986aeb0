import ast

from support import ROOT

ORDER = [
    *("errors", "progress", "io", "batching", "numerics", "hardware"),
    *("features", "models", "training", "retrieval", "fusion", "evaluation", "benchmarks", "workflows", "cli"),
]


def test_imports_run_one_way_and_never_to_pytorch():
    for rank, name in enumerate(ORDER):
        for path in [*ROOT.glob(f"fold_jax/{name}/*.py"), *ROOT.glob(f"fold_jax/{name}.py")]:
            imported = []
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    imported += [
                        f"{getattr(node, 'module', '')}.{alias.name}".strip(".").split(".") for alias in node.names
                    ]
            assert not {parts[0] for parts in imported} & {"torch", "transformers", *["jax"] * (name == "io")}, path
            ours = [parts[1] for parts in imported if parts[0] == "fold_jax" and len(parts) > 1]
            assert all(ORDER.index(part) <= rank for part in ours), path
