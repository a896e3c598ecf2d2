from importlib import import_module

from api_page import PAGE, rewritten, rows

from kinelm import registry

TEXT = PAGE.read_text(encoding="utf-8")


def test_every_name_exists_with_the_signature_shown():
    assert rewritten(TEXT) == TEXT, "docs/api.md is out of date. Run `make api`."


def test_every_export_and_built_in_part_is_listed():
    listed = {(module, row[1]) for _, module, row in rows(TEXT) if row}
    exports = {
        (module, name) for module, _ in listed for name in getattr(import_module(module), "__all__", ())
    }
    parts = {
        (package, name)
        for role, package in registry.ROLES.items()
        for name, claims in registry.entries(role).items()
        if claims[0].origin == "kinelm"
    }
    assert not (exports | parts) - listed
