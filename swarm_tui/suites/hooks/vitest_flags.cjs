// Loaded into every Node process of a test command. It changes the flags of vitest alone.
const fs = require('node:fs')
const path = require('node:path')
const { isMainThread } = require('node:worker_threads')

const isVitest = /\/(\.bin\/vitest|vitest\/vitest\.mjs)$/.test(process.argv[1] ?? '')
const report = process.env.SWARM_REPORT

if (isVitest && isMainThread && report) {
  // A vitest that a test starts finds no report to write to.
  delete process.env.SWARM_REPORT
  process[Symbol.for('swarm.report')] = report
  fs.appendFileSync(report, '{"kind": "start"}\n')

  const given = process.argv.slice(2)
  const words = []
  for (const [index, word] of given.entries()) {
    const isBailCount = given[index - 1] === '--bail' && /^\d+$/.test(word)
    const isOurs = /^(--(bail|watch|run|no-watch|ui|open)(=.*)?|-w|--)$/.test(word)
    if (!isBailCount && !isOurs) words.push(word)
  }
  if (words[0] === 'watch' || words[0] === 'dev') words[0] = 'run'
  if (!words.some((word) => word.startsWith('--reporter'))) words.push('--reporter=default')
  words.push(`--reporter=${path.join(__dirname, 'vitest_report.mjs')}`, '--run', '--bail=0')
  process.argv.splice(2, Infinity, ...words)
}
