"""Projects' own macros around the known ones."""

import pytest

from hostfit.flags import dump_catalog, import_catalog, load_catalog, resolve

HEADER = """
#define APP_DEFINE_int32(name, value, help) \\
  DEFINE_int32(app_##name, gflags::Int32FromEnv("APP_" #name, value), help)
#define COUNT(name, help) APP_DEFINE_int32(name, 1, help)
#define ODD_DEFINE_bool(name, value, help) DEFINE_bool(name, Lookup(#name, value), help)
#ifdef WITH_GFLAGS
#define TWO_DEFINE_bool(name, value, help) DEFINE_bool(name, value, help)
#else
#define TWO_DEFINE_bool(name, value, help) bool FLAGS_##name = value
#endif
#define MORE_DEFINE_bool(n, v, h) DEFINE_bool(n, v, h); int i##n = Read("M_" #n, &FLAGS_##n)
#define OWN_DEFINE_bool(n, v, h) DEFINE_bool(n, EnvToBool("OWN_" #n, v), h)
#define LOOP_DEFINE_bool(a, b, c) LOOP_DEFINE_bool(a, b, c) LOOP_DEFINE_bool(a, b, c)
"""


@pytest.fixture
def imported(write_tree):
    return lambda code: import_catalog([write_tree({"a.cc": code, "z.h": HEADER})], "app")


def test_a_wrapper_is_followed_through_other_files_and_other_wrappers(imported):
    result = imported('COUNT(jobs, "Jobs.");')
    (flag,) = result.catalog.declarations
    assert (flag.name, flag.default, flag.env, flag.help) == ("app_jobs", 1, "APP_jobs", "Jobs.")
    assert (flag.defined_in, result.warnings) == ("a.cc:1", ())


@pytest.mark.parametrize(
    ("macro", "reason"),
    [
        ("FAR_DEFINE_bool", "not among the files"),
        ("FAR_DEFINE_EXPORTED_bool", "not among the files"),
        ("ODD_DEFINE_bool", "changes the default"),
        ("TWO_DEFINE_bool", "several definitions"),
        ("MORE_DEFINE_bool", "does more than declare"),
        ("OWN_DEFINE_bool", "changes the default"),
    ],
)
def test_a_wrapper_that_is_not_understood_gets_one_warning_and_no_variable(imported, macro, reason):
    result = imported(f'{macro}(a, true, "");\n{macro}(b, true, "");')
    (warning,) = result.warnings
    assert (macro in warning, reason in warning) == (True, True)
    assert [(each.name, each.env) for each in result.catalog.declarations] == [
        ("a", None),
        ("b", None),
    ]


def test_each_form_of_macro_is_followed_and_a_projects_own_beats_a_known_name(write_tree):
    files = {
        "a.h": """#define ANY(n, ...) DEFINE_int32(n, __VA_ARGS__)
#define BOTH() ANY(p, 1, ""); ANY(q, 2, "")
#define ALIAS DEFINE_int32
#define GLOG_DEFINE_int32(n, v, h) DEFINE_int32(n, Int32FromEnv("MINE_" #n, v), h)
#define FLAGS_DEFINE_int32 GLOG_DEFINE_int32
#ifdef A
#define EITHER(n) ANY(n, 1, "")
#else
#define EITHER(n) ANY(n, 2, "")
#endif""",
        "b.h": '#define OUTER(n) ANY(n, 4, "")',
        "c.cc": 'BOTH(); ALIAS(r, 3, ""); OUTER(s); FLAGS_DEFINE_int32(t, 5, ""); EITHER(u);',
    }
    result = import_catalog([write_tree(files)], "app")
    found = [(each.name, each.default, each.env) for each in result.catalog.declarations]
    assert found == [*zip("pqrst", range(1, 6), [None] * 4 + ["MINE_t"], strict=True)]
    assert result.warnings == ("c.cc:1: this EITHER is left out: it has several definitions",)


def test_a_wrapper_that_never_ends_is_left_out(imported):
    result = imported('LOOP_DEFINE_bool(a, true, "");\nDEFINE_bool(b, true, "");')
    assert ([*result.catalog.flags()], "past the limit" in result.warnings[0]) == (["b"], True)


def test_glogs_variables_need_no_header_and_survive_the_file(imported, tmp_path):
    code = 'GLOG_DEFINE_bool(loud, BoolFromEnv("GOOGLE_LOUD", false), "");'
    (tmp_path / "app.yaml").write_text(dump_catalog(imported(code).catalog))
    catalog = load_catalog(tmp_path / "app.yaml")

    def outcome(**environ):
        result = resolve(catalog, environ=environ)
        return result.settings["loud"].value, [each.kind for each in result.problems]

    assert outcome(GOOGLE_LOUD="1") == (True, [])
    assert outcome(GOOGLE_LOUD="1", GLOG_loud="0") == (False, [])
    assert outcome(GLOG_loud="on") == (False, ["misread"])
    assert outcome(GLOG_lout="1") == (False, ["unknown_flag"])
