"""Symbols, imports and callers in each language, as `describe` prints them."""

import contextlib
import random

import pytest

from capabilities.common.errors import ToolError
from codebase.links import Linker, language_of
from codebase.outline_patterns import outline_by_patterns
from codebase.outline_python import outline_python
from file_trees import write_files
from harness import run_script

PROJECTS = {
    "python": {
        "src/shop/tax.py": '''\
import os
RATE = 0.2

@cached
def add_tax(price):
    """Not a call: add_tax(1)."""
    def local(): ...
    return price * RATE

class Table:
    def join(self):
        return self.rows()
    async def rows(self):
        return os.path.join("a", ",".join([]))

if os.name == "nt":
    def fallback(): ...
''',
        "src/shop/__init__.py": "from .tax import *\n",
        "src/shop/cart.py": "from .tax import add_tax as taxed\ndef total(table):\n    table.join()\n    taxed(1)\n",
        "run.py": "import shop\nshop.add_tax(2)\n",
        "other.py": "def add_tax(): ...\nadd_tax()\n",
    },
    "typescript": {
        "src/tax.ts": """\
import { round } from "./util/index.js"
// function commented() {
const BRACE = /[{"]/
export interface Rate { value: number }
export const addTax = (price: number): number => // in cents
  round(price)
export default class Table<
  T extends { id: string },
> {
  private cache = new Map()
  async rows(filter: { open: boolean }): Promise<{ id: string }[]> {
    if (filter.open) {
      return this.label(`} ${addTax(1)}`)
    }
  }
  label = (text) => { return '}' }
}
export function Price() {
  return <p>Don't {addTax(2)}</p>
}
""",
        "src/util/index.ts": "export function round(x) {}\n",
        "src/index.ts": "export * from './tax'\n",
        "src/page.tsx": "import Grid, {\n  Price,\n} from '@/tax'\nconst Page = () => <Price of={new Grid()} />\n",
        "run.js": "const shop = require('./src')\nshop.addTax(3)\n",
    },
    "commonjs": {
        "lib/tax.js": """\
function Table() {}
Table.prototype.rows = function () {
}
exports.addTax = (price) => price
module.exports = {
  refund (price) {
  },
}
""",
        "run.js": "const { addTax: taxed, refund } = require('./lib/tax')\ntaxed(1)\nrefund(2)\n",
    },
    "go": {
        "tax/tax.go": """\
package tax
import (
\t"fmt"
)
const (
\tRate = 20
)
type Table struct {
\tRows int
}
func (t *Table) Print(v interface{}) interface{} {
\tfmt.Print(`}`, '}')
}
func Add[T any](price T) T {
}
""",
        "go.mod": "module example.com/shop\n",
        "tax/more.go": "package tax\nfunc double(t Table) {\n\tAdd(1)\n\tt.Print(1)\n}\n",
        "main.go": 'package main\nimport levy "example.com/shop/tax"\nfunc main() {\n\tlevy.Add(2)\n}\n',
    },
    "rust": {
        "src/tax.rs": """\
use std::fmt;
pub const RATE: u8 = 20;
pub struct Table<'a> { name: &'a str }
impl<'a> fmt::Display for Table<'a> {
    fn fmt(&self) -> &'static str { r#"}""# }
}
impl<'a> Table<'a> {
    pub fn new() -> Self {
        Self::blank('{')
    }
    fn blank(mark: char) -> Self {}
}
pub fn add<T>(price: T) -> T
where T: Copy,
{
}
mod tests {
    use super::*;
    fn adds() { add(1); }
}
""",
        "src/main.rs": "mod tax;\nmod cart;\nfn main() {\n    tax::add(1);\n}\n",
        "src/cart/mod.rs": "use crate::{tax::{self, Table as T}};\nfn total() {\nT::new();\ncrate::tax::add(2);\n}\n",
    },
    "java": {
        "src/main/java/shop/Tax.java": """\
package shop;
import java.util.List;
public class Tax {
    private static final String BRACE = "}";
    Tax(int rate) {}
    @Override
    public static <T> List<T> add(T price) throws Exception {
        if (price == null) { return round(price); }
    }
    int[] round(Object price) {}
    interface Rule {
        boolean applies();
    }
}
""",
        "src/test/java/shop/TaxTest.java": "package shop;\nclass TaxTest {\n  void adds() { Tax.add(1); }\n}\n",
        "src/main/java/app/Main.java": "import static shop.Tax.add;\nclass Main {\n  void run() { add(2); }\n}\n",
    },
}
LEGEND = "? marks a call that matches by name only."
DESCRIPTIONS = {
    "python": [
        "imports os",
        "imported by src/shop/__init__.py, src/shop/cart.py",
        LEGEND,
        "function add_tax 4-8 | called by top level (run.py:2), total (src/shop/cart.py:4)",
        "class Table 10-14",
        "method Table.join 11-12 | called by total (src/shop/cart.py:3)?",
        "method Table.rows 13-14 | called by Table.join (12)",
        "function fallback 17",
        "variables: RATE 2",
    ],
    "typescript": [
        "imports src/util/index.ts",
        "imported by src/index.ts, src/page.tsx",
        "interface Rate 4",
        "function addTax 5-6 | called by top level (run.js:2), Table.rows (13), Price (19)",
        "class Table 7-17 | called by Page (src/page.tsx:4)",
        "method Table.rows 11-15",
        "method Table.label 16 | called by Table.rows (13)",
        "function Price 18-20 | called by Page (src/page.tsx:4)",
        "variables: BRACE 3",
    ],
    "commonjs": [
        "imported by run.js",
        "function Table 1",
        "method Table.rows 2-3",
        "function addTax 4 | called by top level (run.js:2)",
        "function refund 6-7 | called by top level (run.js:3)",
    ],
    "go": [
        "imports fmt",
        "imported by main.go",
        LEGEND,
        "struct Table 8-10",
        "method Table.Print 11-13 | called by double (tax/more.go:4)?",
        "function Add 14-15 | called by main (main.go:4), double (tax/more.go:3)",
        "variables: Rate 6",
    ],
    "rust": [
        "imports std.fmt",
        "imported by src/cart/mod.rs, src/main.rs",
        "struct Table 3",
        "method Table.fmt 5",
        "method Table.new 8-10 | called by total (src/cart/mod.rs:3)",
        "method Table.blank 11 | called by Table.new (9)",
        "function add 13-16 | called by total (src/cart/mod.rs:4), main (src/main.rs:4), tests.adds (19)",
        "module tests 17-20",
        "function tests.adds 19",
        "variables: RATE 2",
    ],
    "java": [
        "imports java.util.List",
        "imported by src/main/java/app/Main.java",
        "class Tax 3-14",
        "method Tax.Tax 5",
        "method Tax.add 7-9 | called by Main.run (src/main/java/app/Main.java:3), "
        "TaxTest.adds (src/test/java/shop/TaxTest.java:3)",
        "method Tax.round 10 | called by Tax.add (8)",
        "interface Tax.Rule 11-13",
        "method Tax.Rule.applies 12",
        "variables: Tax.BRACE 4",
    ],
}


def describe(root, path):
    done = run_script("code_navigator.py", "describe", path, cwd=root)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()[1:]


@pytest.mark.parametrize(
    "saved", [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")], ids=lambda form: form[0]
)
@pytest.mark.parametrize("language", PROJECTS)
def test_a_file_is_described_with_its_symbols_and_relations(tmp_path, language, saved):
    encoding, line_end = saved
    files = PROJECTS[language]
    write_files(tmp_path, {path: text.replace("\n", line_end).encode(encoding) for path, text in files.items()})
    assert describe(tmp_path, next(iter(files))) == DESCRIPTIONS[language]


def test_a_python_import_means_the_module_beside_the_script_and_never_shadows_the_standard_library(tmp_path):
    files = dict.fromkeys(["a/util.py", "b/util.py", "tools/json.py", "tools/shared.py"], "")
    write_files(tmp_path, {**files, "b/main.py": "import util, json, shared\n"})
    assert describe(tmp_path, "b/main.py")[0] == "imports tools/shared.py, b/util.py, json"


def test_a_root_that_is_a_package_resolves_imports_by_its_own_name(tmp_path):
    write_files(tmp_path / "shop", {"__init__.py": "", "tax.py": "", "cart.py": "from shop import tax\n"})
    assert describe(tmp_path / "shop", "tax.py") == ["imported by cart.py"]


def test_imports_that_go_in_a_circle_end(tmp_path):
    write_files(tmp_path, {"a.py": "from b import *\ndef f(): ...\n", "b.py": "from c import *\nf()\n"})
    write_files(tmp_path, {"c.py": "from b import *\n"})
    assert describe(tmp_path, "a.py")[-1] == "function f 2"


@pytest.mark.parametrize("project", PROJECTS)
def test_damaged_source_gives_an_outline_within_the_file_or_a_clear_error(tmp_path, project):
    chance, files = random.Random(project), PROJECTS[project]
    linker = Linker(tmp_path, files)
    scraps = [*"{}()[]<>\"'`/\\*;,.\n\0é", "${", "/*", "::", "use ", "import ", "class ", "super", "..", " as ", ""]
    for _ in range(400):
        path, text = chance.choice([item for item in files.items() if language_of(item[0])])
        for _ in range(chance.randint(1, 6)):
            at = chance.randrange(len(text) + 1)
            text = text[:at] + chance.choice(scraps) * chance.choice([1, 1, 50]) + text[at + chance.randrange(9) :]
        with contextlib.suppress(ToolError):
            outline = outline_python(text) if project == "python" else outline_by_patterns(text, language_of(path))
            assert all(1 <= symbol.first <= symbol.last <= text.count("\n") + 1 for symbol in outline.symbols), text
            assert all(link.target in ("", *files) for link in linker.links(path, outline.imports))
