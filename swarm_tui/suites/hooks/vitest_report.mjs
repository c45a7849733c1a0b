// A vitest reporter that appends each test's outcome to the report, as lines of JSON.
import fs from 'node:fs'
import path from 'node:path'

const root = fs.realpathSync(process.env.SWARM_ROOT)
const STATUSES = { pass: 'passed', fail: 'failed' }
const FRAME = /^\s+at (?:async )?(?:(.+?) \()?(?:file:\/\/)?(\/.+?):(\d+):\d+\)?$/gm

const meantToRun = new Set()

const local = (file) => path.relative(root, file)
const heading = (error) => `${error.name ?? 'Error'}: ${error.message ?? error}`
const problem = (message) => ({ kind: 'problem', message })
const toJson = (_, value) => (typeof value === 'string' ? Buffer.from(value).toString() : value)

function framesOf(error) {
  const printed = [...String(error.stack).matchAll(FRAME)]
  const parsed = printed.map(([, method, file, line]) => ({ method, file, line: Number(line) }))
  const frames = error.stacks?.length ? error.stacks : parsed
  return frames.filter((frame) => !frame.file.includes('/node_modules/'))
}

function describe(error) {
  const frames = framesOf(error).map((at) => `  at ${at.method ?? ''} ${local(at.file)}:${at.line}`)
  return [heading(error), error.diff, ...frames].filter(Boolean).join('\n')
}

// Returns the imported function that the failing `expect` is about, if the line shows one.
function subjectOf(frame) {
  if (!frame || !fs.existsSync(frame.file)) return ''
  const source = fs.readFileSync(frame.file, 'utf8')
  const line = source.split('\n')[frame.line - 1] ?? ''
  const imports = source.match(/import[^'"]*['"][.@~#][^'"]*['"]/g)?.join(' ') ?? ''
  const imported = new Set(imports.match(/[\w$]+/g))
  const calls = [...line.matchAll(/(?<![\w$.])(([\w$]+)[\w$.]*)\(/g)]
  return calls.find((call) => imported.has(call[2]))?.[1] ?? ''
}

function cluesOf(errors, file, id) {
  const [error = {}] = errors
  const frames = framesOf(error)
  const inTest = frames.find((frame) => frame.file === file)
  return {
    message: errors.map(describe).join('\n\n'),
    // The cases of `test.each` have their own names, but share a line.
    function: inTest ? `${local(file)}:${inTest.line}` : id,
    error: 'expected' in error ? 'AssertionError' : String(error.name ?? ''),
    summary: String(error.message ?? ''),
    frames: frames.map((frame) => [local(frame.file), frame.method ?? '']),
    subject: subjectOf(inTest),
  }
}

function* recordsOf(task, file, names, hookErrors) {
  const errors = [...(task.result?.errors ?? []), ...hookErrors]
  const id = names.join(' > ')
  const state = task.result?.state ?? task.mode
  if (task.tasks) {
    if (errors.length && !task.tasks.length) {
      yield problem(`${id} could not be loaded: ${heading(errors[0])}`)
    }
    for (const inner of task.tasks) yield* recordsOf(inner, file, [...names, inner.name], errors)
    return
  }
  // vitest calls the tests behind a failed `beforeAll` skipped.
  const isHitByHook = hookErrors.length > 0 && meantToRun.has(task.id)
  const status = isHitByHook ? 'failed' : (STATUSES[state] ?? 'skipped')
  if (!isHitByHook && (state === 'run' || state === 'queued')) {
    yield problem(`The tests crashed, and ${id} did not finish.`)
  }
  const clues = status === 'failed' ? cluesOf(errors, file, id) : {}
  yield { kind: 'test', id, status, file: local(file), ...clues }
}

function noteWhatIsMeantToRun(task) {
  if (task.mode === 'run') meantToRun.add(task.id)
  task.tasks?.forEach(noteWhatIsMeantToRun)
}

export default class Reporter {
  onInit(vitest) {
    this.vitest = vitest
  }

  // Of each pair, vitest 3 calls both, earlier versions the first and later ones the second.
  onCollected(files = []) {
    files.forEach(noteWhatIsMeantToRun)
  }

  onTestModuleCollected(module) {
    noteWhatIsMeantToRun(module.task)
  }

  onFinished() {
    this.onTestRunEnd()
  }

  onTestRunEnd() {
    if (this.hasWritten) return
    this.hasWritten = true
    const records = this.vitest.state.getFiles().flatMap((file) => {
      const project = file.projectName ? `[${file.projectName}] ` : ''
      return [...recordsOf(file, file.filepath, [project + local(file.filepath)], [])]
    })
    const lines = [...records, { kind: 'end' }].map((each) => `${JSON.stringify(each, toJson)}\n`)
    fs.appendFileSync(process[Symbol.for('swarm.report')], lines.join(''))
  }
}
