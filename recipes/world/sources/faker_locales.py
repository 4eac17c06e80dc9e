"""Faker's name lists, read from the syntax tree of its modules without running them."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath

from recipes.world.downloads import Files
from recipes.world.sources.records import GIVEN, SURNAME, Entry, create_list_entries
from recipes.world.tables import label_country

_EXCLUDED_LOCALES = {
    *("ka_GE", "id_ID", "en_KE"),  # doubtful provenance
    *("en_PK", "en_TH"),  # not vetted
}
_DEFAULT_ATTRIBUTES = {
    SURNAME: ("last_names", "last_romanized_names"),
    GIVEN: ("first_names_male", "first_names_female"),
}
_LOCALE_ATTRIBUTES = {
    ("pl_PL", SURNAME): ("male_last_names", "unisex_last_names"),
    ("et_EE", SURNAME): ("last_names_est",),  # its other lists are Russian
    ("et_EE", GIVEN): ("first_names_male_est", "first_names_female_est"),
}


def read_faker(files: Files) -> Iterator[Entry]:
    """Yield each name once for each country whose locales list it, ignoring Faker's weights."""
    names = defaultdict(list)
    for path, content in files.items():
        locale = PurePosixPath(path).parent.name
        if "_" not in locale or locale in _EXCLUDED_LOCALES:
            continue
        assignments = _parse_class_assignments(content)
        assignments.setdefault("first_names_male", assignments.get("first_names", ast.List([])))
        for role, default in _DEFAULT_ATTRIBUTES.items():
            for attribute in _LOCALE_ATTRIBUTES.get((locale, role), default):
                if attribute in assignments:
                    names[locale[-2:], role] += _evaluate_items(assignments[attribute], assignments)
    for (country, role), listed_names in names.items():
        yield from create_list_entries(listed_names, role, label_country(country))


def _parse_class_assignments(module: bytes) -> dict[str, ast.expr]:
    assignments = {}
    for definition in ast.parse(module).body:
        for statement in definition.body if isinstance(definition, ast.ClassDef) else ():
            match statement:
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                    assignments[name] = value
    return assignments


def _evaluate_items(node: ast.expr, assignments: dict[str, ast.expr]) -> list:
    """Return what iterating over an expression would give, for the few forms that Faker uses."""
    match node:
        case ast.Tuple() | ast.List():
            return list(ast.literal_eval(node))
        case ast.Name(name):
            return _evaluate_items(assignments[name], assignments)
        case ast.BinOp(left, ast.Add(), right):
            return _evaluate_items(left, assignments) + _evaluate_items(right, assignments)
        case ast.Call(ast.Name("tuple"), [argument]):
            return _evaluate_items(argument, assignments)
        case ast.Call(ast.Name("OrderedDict"), [pairs]):
            return [key for key, _ in _evaluate_items(pairs, assignments)]
        case ast.Call(ast.Name("map"), [ast.Call(ast.Name("itemgetter"), [index]), rows]):
            return [row[ast.literal_eval(index)] for row in _evaluate_items(rows, assignments)]
    raise ValueError(f"Cannot read a Faker list written as {ast.unparse(node)[:60]}.")
