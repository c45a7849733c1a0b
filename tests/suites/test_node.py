import json
import shutil

import pytest

from swarm_tui.suites import SuiteError
from tests.suites.conftest import statuses
from tests.support import write_files
from tests.workspace.projects import npm_install

pytestmark = pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
VITEST = """
import { beforeAll, describe, expect, test } from 'vitest'
import { double, size } from './code.js'
describe('größe "x"', () => {
  test.each([1, 2])('doubles %i', (n) => expect(double(n)).toBe(2 * n))
  test('twin', () => size(null))
  test('twin', () => {})
  test.skip('skipped', () => {})
})
describe('hooked', () => {
  beforeAll(() => size(undefined))
  test('waits', () => {})
  test.skip('never', () => {})
})
test('last', () => {})
"""
BUILT_IN = """
import { describe, test } from 'node:test'
describe('outer', () => describe('inner', () => {
  test('fails', () => { throw new TypeError('no 7') })
  test('passes', () => {})
  test.skip('skipped', () => {})
}))
"""


async def test_vitest_is_read_behind_npm_and_npx(suites):
    scripts = {"test": "npm run unit", "unit": "NODE_OPTIONS=--no-warnings vitest --watch --bail 1"}
    manifest = {"type": "module", "scripts": scripts, "devDependencies": {"vitest": "^3"}}
    write_files(suites.top, {"package.json": json.dumps(manifest), ".gitignore": "node_modules"})
    npm_install(suites.top)
    code = "export const double = (n) => n\nexport function size(a) { return a.length }\n"
    outcomes = await suites.outcomes("npm test", {"code.js": code, "a.test.js": VITEST})
    suite = 'a.test.js > größe "x" > '
    assert statuses(outcomes) == {
        suite + "doubles 1": "failed",
        suite + "doubles 2": "failed",
        suite + "twin": "failed",
        suite + "twin #2": "passed",
        suite + "skipped": "skipped",
        "a.test.js > hooked > waits": "failed",
        "a.test.js > hooked > never": "skipped",
        "a.test.js > last": "passed",
    }
    causes = {outcome.cause for outcome in outcomes.values()}
    assert causes == {"", "wrong result of double", "TypeError in code.js size"}
    assert "expected 1 to be 2" in suites.ran.output

    with pytest.raises(SuiteError, match=r"b\.test\.js could not be loaded: .*absent"):
        await suites.outcomes("npx vitest b.test", {"b.test.js": "import './absent.js'"})


async def test_another_runner_writes_junit(suites):
    command = "node --test --test-reporter=junit --test-reporter-destination='{junit}' a.mjs"
    outcomes = await suites.outcomes(command, {"a.mjs": BUILT_IN})
    assert list(statuses(outcomes).values()) == ["failed", "passed", "skipped"]
    assert all("outer > inner" in name for name in outcomes)
