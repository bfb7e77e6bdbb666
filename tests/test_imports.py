from graphlib import TopologicalSorter

import grimp


def test_no_module_imports_itself_through_others():
    """Imports within functions and for type checking count too. A `CycleError` names the cycle."""
    graph = grimp.build_graph("lobule", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(graph.modules) > 100
