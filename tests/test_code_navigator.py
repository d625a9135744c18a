"""Searching a project, and the index that makes it quick."""

import os
import random
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from capabilities.common.tokens import estimate_tokens
from codebase import index as code_index
from file_trees import write_files
from harness import clean_env, evidence_text, run_script

SHOP = {
    "shop/__init__.py": "",
    "shop/tax.py": '"""Value added tax."""\nMAX_RATE = 0.25\n\ndef add_tax(price):\n    return price * MAX_RATE\n',
    "shop/cart.py": "from shop.tax import add_tax\n\nclass Cart:\n    def total(self):\n        return add_tax(1)\n",
    "shop/auth.py": "def check(user):\n    # Passwords are compared as salted hashes.\n    return user.cart.total()\n",
    "tests/test_auth.py": "from shop import auth\n\ndef test_passwords_are_salted_hashes():\n    auth.check(0)\n",
    "deploy/service.yaml": "replicas: 3\n# Größe des Speichers\n",
    "logo.png": b"\x89PNG\r\n\0\0",
}
LONG_AGO = (1e9, 1e9)


class Project:
    def __init__(self, folder):
        self.root, self.home = folder / "root", folder / "home"
        write_files(self.root, SHOP)
        for path in SHOP:
            os.utime(self.root / path, LONG_AGO)

    def run(self, *words, **env):
        return run_script("code_navigator.py", *words, cwd=self.root, env={"HOME": str(self.home), **env})

    def lines(self, *words, **env):
        done = self.run(*words, **env)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.splitlines()

    def cache(self):
        (file,) = self.home.rglob("*.index")
        return file


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_a_concept_gives_the_file_with_its_symbol_line_and_importers(project):
    assert project.lines("find", "Where do we compare a password with its hash?")[0] == (
        "shop/auth.py | check 1-3 | 2: # Passwords are compared as salted hashes. | imported by tests/test_auth.py"
    )


@pytest.mark.parametrize(
    ("question", "path"),
    [
        ("where is authentication implemented", "shop/auth.py"),
        ("which tests cover salted hashes", "tests/test_auth.py"),
        ("how many replicas run", "deploy/service.yaml"),
        ("grosse", "deploy/service.yaml"),
        ("where is the logo", "logo.png"),
        ("does cart.py know about value added tax?", "shop/cart.py"),
    ],
)
def test_the_fitting_file_comes_first(project, question, path):
    assert project.lines("find", question)[0].split(" | ")[0] == path


@pytest.mark.parametrize(
    "question", ["who calls add_tax?", "where is add_tax defined", "shop.tax.add_tax", "`ADD_TAX`"]
)
def test_a_name_gives_its_definition_with_its_body_and_then_its_callers(project, question):
    assert project.lines("find", question) == [
        "shop/tax.py:4-5 defines function add_tax | calls to it: 1 | imported by shop/cart.py",
        "  def add_tax(price):",
        "      return price * MAX_RATE",
        "shop/cart.py calls add_tax: Cart.total (5)",
    ]


@pytest.mark.parametrize("question", ["who calls total", "callers of the total method", "find the function total"])
def test_a_plain_word_is_a_name_where_the_sentence_says_so(project, question):
    assert project.lines("find", question)[3:5] == [
        "? marks a call that matches by name only.",
        "shop/auth.py calls Cart.total: check (3)?",
    ]


@pytest.mark.parametrize("question", ["where is MAX_RATE used", "what is the value of MAX_RATE"])
def test_a_constant_gives_its_value_and_the_lines_that_use_it(project, question):
    assert project.lines("find", question)[1:] == ["  MAX_RATE = 0.25", "shop/tax.py names MAX_RATE: add_tax (5)"]


def test_an_article_is_not_taken_for_a_name(project):
    write_files(project.root, {"letters.py": "a = 1\n"})
    assert project.lines("find", "where is the value of a function taxed")[0].startswith("shop/tax.py | ")


def test_a_definition_comes_with_the_comment_above_it(project):
    write_files(project.root, {"fee.go": "package fee\n\n// In cents.\nfunc LateFee() int {\n\treturn 250\n}\n"})
    assert project.lines("find", "LateFee")[1:] == ["  // In cents.", "  func LateFee() int {", "  \treturn 250", "  }"]


def steps(count, indent="    "):
    return "".join(f"{indent}result = combine(result, step_{n})\n" for n in range(count))


def test_a_long_docstring_gives_way_to_the_code_and_the_gap_is_named(project):
    docstring = '    """Settles.\n' + "    Some more words on how it is done.\n" * 200 + '    """\n'
    write_files(project.root, {"long.py": f"def settle_up():\n{docstring}    return 42\n"})
    gap, _, last = project.lines("find", "what does settle_up do")[-3:]
    assert gap.startswith("  … (lines ") and gap.endswith("-202)") and last == "      return 42"


def test_a_long_function_shows_the_part_that_is_asked_about(project):
    write_files(project.root, {"long.py": f"def settle_up():\n{steps(200)}    refund(overpaid)\n{steps(200)}"})
    assert "  refund(overpaid)" in project.lines("find", "how does settle_up treat refunds")


def test_a_long_class_lists_its_members(project):
    methods = "".join(f"    def {name}(self):\n{steps(99, ' ' * 8)}" for name in ("pay", "void"))
    write_files(project.root, {"long.py": f"class OldTill:\n{methods}"})
    assert project.lines("find", "OldTill")[-1] == "  members: pay 2-101, void 102-201"


def test_other_words_give_the_lines_round_the_best_hit(project):
    write_files(project.root, {"long.py": f"def settle_up():\n{steps(200)}    refund(overpaid)\n{steps(200)}"})
    _, heading, *code = project.lines("find", "where is an overpaid sum refunded")
    first = int(heading.removeprefix("  (lines ").partition("-")[0])
    assert first < 202 and code[202 - first] == "  refund(overpaid)"


@pytest.mark.parametrize(
    "words",
    [("--path=tests", "salted hashes"), ("salted hashes in the tests folder",), ("salted hashes under tests/",)],
)
def test_a_folder_narrows_the_search(project, words):
    files = [line.split(" | ")[0] for line in project.lines("find", *words) if not line.startswith(" ")]
    assert files == ["tests/test_auth.py"]


def test_a_folder_narrows_the_callers_of_what_is_defined_elsewhere(project):
    write_files(project.root, {"web/view.py": "from shop.tax import add_tax\nadd_tax(2)\n"})
    lines = project.lines("find", "--path=web", "who calls add_tax")
    assert "calls to it: 2, 1 of them in web" in lines[0] and lines[3:] == ["web/view.py calls add_tax: top level (2)"]


@pytest.mark.parametrize("question", ["what does do", "which functions are defined in", ""])
def test_a_question_about_a_file_as_a_whole_gets_its_outline(project, question):
    assert project.lines("find", "--path=shop/tax.py", question) == project.lines("describe", "shop/tax.py")


def test_an_ignored_folder_is_searched_when_it_is_named(project):
    write_files(project.root, {".gitignore": "gen/", "gen/a.py": "def walrus(): ..."})
    assert "  def walrus(): ..." in project.lines("find", "--path=gen", "walrus")


def test_a_loop_of_links_leads_no_script_out_of_the_root(project):
    write_files(project.root.parent, {"outside/id.py": "def walrus(): ..."})
    links = {"loop": "loop", "k": "../outside", "dir": "loop/../k", "a.py": "loop/../k/id.py"}
    for name, target in links.items():
        (project.root / name).symlink_to(target)
    calls = [
        ("code_navigator.py", "describe", "a.py"),
        ("code_navigator.py", "find", "--path=dir", "walrus"),
        ("notebook.py", "list", "--path=a.py"),
        ("run_command.py", "--folder=dir", "ls"),
        ("git_history.py", "commits", "--path=dir"),
    ]
    for call in calls:
        assert "loop of links" in run_script(*call, cwd=project.root).stderr, call
    assert (
        "outside the project" in run_script("notebook.py", "write", "--text=x", "--file=a.py", cwd=project.root).stderr
    )
    assert project.lines("find", "walrus")[0].startswith("None of")


def test_a_call_behind_a_lazy_export_is_shown_as_uncertain(project):
    write_files(project.root, {"shop/__init__.py": "def __getattr__(name): ...", "a.py": "import shop\nshop.Cart()"})
    assert "a.py calls Cart: top level (2)?" in project.lines("find", "who calls Cart")


def test_no_match_says_so(project):
    assert project.lines("find", "zebra xylophone")[0].startswith("None of the 7 files")


def test_a_search_with_many_hits_still_fits_one_reply(project):
    write_files(
        project.root, {f"services/billing/part_{n}.py": f"# refund {'of the payment ' * 30}" for n in range(40)}
    )
    lines = project.lines("find", "refunds")
    assert lines[-1].startswith("Also: ") and estimate_tokens("\n".join(lines)) <= 500


def test_what_cannot_be_read_is_named_and_broken_source_is_still_searched(project):
    write_files(project.root, {"broken.py": "def walrus(:\n", "dump.sql": "x " * 1_100_000})
    lines = project.lines("find", "walrus")
    assert lines[0].startswith("broken.py | 1: def walrus(:")
    assert "broken.py (syntax error at line 1" in lines[-1] and "dump.sql (over 2 MB)" in lines[-1]


def test_ignored_files_and_secrets_are_never_searched(project):
    write_files(project.root, {".gitignore": "gen/", "gen/a.py": "def walrus(): ...", ".env": "walrus=1"})
    assert project.lines("find", "walrus")[0].startswith("None of")
    assert project.lines("describe", "gen/a.py")[-1] == "function walrus 1"


def test_a_folder_is_described_by_its_files(project):
    assert project.lines("describe", "shop")[-2:] == ["shop/cart.py | Cart", "shop/tax.py | add_tax"]


def test_all_callers_and_importers_are_given_however_many(project):
    write_files(project.root, {f"use{n}.py": "from shop import tax\ntax.add_tax(1)\n" for n in range(20)})
    output = "\n".join(project.lines("describe", "shop/tax.py"))
    assert [output.count(f"use{n}.py") for n in range(20)] == [2] * 20


def test_a_long_outline_begins_with_its_top_level(project):
    write_files(
        project.root, {"long.py": "class A:\n" + "".join(f"    def m{n}(): ...\n" for n in range(10)) + "def f(): ..."}
    )
    assert project.lines("describe", "long.py")[2] == "each top-level class and function: A 1-11, f 12"


@pytest.mark.parametrize(
    ("words", "message"),
    [(("find", " ?"), "no words"), (("describe", "nope.py"), "not a file"), (("describe", ".env"), "secrets")],
)
def test_bad_input_gets_one_clear_line(project, words, message):
    write_files(project.root, {".env": "TOKEN=1"})
    done = project.run(*words)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1) and message in done.stderr


def test_an_unchanged_project_leaves_the_cache_alone(project):
    first = project.lines("find", "tax")
    written = project.cache().stat()
    assert project.lines("find", "tax") == first
    assert project.cache().stat().st_mtime_ns == written.st_mtime_ns
    assert project.cache().parent.stat().st_mode & 0o077 == 0


def test_edits_new_files_and_deletions_show_at_once(project):
    project.lines("find", "tax")
    write_files(project.root, {"shop/tax.py": SHOP["shop/tax.py"].replace("add_tax", "add_vat")})
    os.utime(project.root / "shop/tax.py", LONG_AGO)  # the same size and time, as after `cp -p`
    write_files(project.root, {"new.py": "import shop.tax\nshop.tax.add_vat(1)\n"})
    (project.root / "shop/cart.py").unlink()
    assert project.lines("describe", "shop/tax.py")[1:3] == [
        "imported by new.py",
        "function add_vat 4-5 | called by top level (new.py:2)",
    ]


def test_a_damaged_cache_is_built_again(project):
    expected, chance = project.lines("find", "who calls add_tax"), random.Random(1)
    whole = project.cache().read_bytes()
    for damaged in (b"", whole[: len(whole) // 2], chance.randbytes(9000), whole.replace(b"add_tax", b"add_tux")):
        project.cache().write_bytes(damaged)
        assert project.lines("find", "who calls add_tax") == expected


def test_several_processes_can_build_the_index_at_once(project):
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: project.lines("find", "who calls add_tax"), range(4)))
    assert answers == [project.lines("find", "who calls add_tax")] * 4
    assert sorted(file.suffix for file in project.cache().parent.iterdir()) == ["", ".index"]


def test_nothing_is_written_in_the_root(project):
    before = sorted(project.root.rglob("*"))
    project.lines("find", "tax")
    assert sorted(project.root.rglob("*")) == before


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_the_cache_stays_out_of_git_status_when_the_root_is_the_home_folder(project):
    options = {"cwd": project.root, "env": clean_env(project.home), "check": True, "capture_output": True}
    subprocess.run(["git", "init"], **options)
    before = subprocess.run(["git", "status", "--short"], **options).stdout
    project.lines("find", "tax", HOME=str(project.root))
    assert subprocess.run(["git", "status", "--short"], **options).stdout == before


def test_without_a_usable_home_the_cache_goes_to_the_temporary_folder_or_is_done_without(project, tmp_path):
    project.home.write_text("not a folder")
    expected = project.lines("find", "tax", TMPDIR=str(tmp_path))
    (cache,) = tmp_path.glob("waterline-cache-*/*.index")
    cache.parent.chmod(0o777)  # others could plant an index here
    *lines, remark = project.lines("find", "tax", TMPDIR=str(tmp_path))
    assert lines == expected and "cannot be saved" in remark


def test_indexing_that_runs_out_of_time_says_so_and_goes_on_next_time(project, monkeypatch):
    monkeypatch.setenv("HOME", str(project.home))
    with monkeypatch.context() as hurried:
        hurried.setattr(code_index, "INDEXING_SECONDS", -1)
        assert list(code_index.open_index(project.root).problems.values()) == ["not indexed yet; ask again"]
    index = code_index.open_index(project.root)
    assert (set(index.lengths), index.problems) == (set(SHOP), {})


@pytest.mark.parametrize(
    ("goal", "tool", "answer"),
    [
        ("who calls add_tax", "find_files", "Cart.total (5)"),
        ("where is the Cart class defined", "find_files", "shop/cart.py:3-5"),
        ("where in the code are passwords hashed", "find_files", "shop/auth.py"),
        ("where are passwords hashed in shop/", "find_files", "return user.cart.total()"),
        ("what does add_tax do in shop/tax.py", "find_files", "return price * MAX_RATE"),
        ("show me the function add_tax in shop/tax.py", "", "return price * MAX_RATE"),
        ("what functions are in shop/tax.py", "describe_file", "function add_tax 4-5"),
        ("what imports shop/tax.py", "describe_file", "imported by shop/cart.py"),
    ],
)
def test_a_host_gets_the_answer_from_its_first_call(project, waterline, goal, tool, answer):
    reply = waterline(root=project.root).delegate(goal, capability="code-navigator")
    assert reply["status"] == "ok"
    assert reply["calls"][0].startswith(tool) and answer in evidence_text(reply)


def test_a_definition_comes_up_even_among_hundreds_of_callers(project, waterline):
    write_files(project.root, {f"use{n}.py": "from shop import tax\ntax.add_tax(1)\n" for n in range(200)})
    server = waterline(root=project.root)
    for goal in ("where is add_tax defined", "who calls add_tax"):
        reply = server.delegate(goal, capability="code-navigator")
        assert "shop/tax.py:4-5 defines function add_tax | calls to it: 201" in evidence_text(reply)
        assert "return price * MAX_RATE" in evidence_text(reply) or "calls" in goal
    assert server.raw(reply["handle"]).count(b"top level (2)") == 200
