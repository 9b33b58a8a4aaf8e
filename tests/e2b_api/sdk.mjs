// What a program does with E2B's JavaScript SDK. test_e2b_sdks.py points it at a server.
import assert from 'node:assert/strict'
import {
  AuthenticationError, FileNotFoundError, Sandbox, SandboxNotFoundError, TimeoutError,
} from '@e2b/code-interpreter'

const sandbox = await Sandbox.create({ metadata: { job: 'a b&c' }, timeoutMs: 100_000 })
const listed = await Sandbox.list({ query: { metadata: { job: 'a b&c' } } }).nextItems()
assert.deepEqual(listed.map((each) => each.sandboxId), [sandbox.sandboxId])
await sandbox.setTimeout(200_000)
await assert.rejects(Sandbox.create({ apiKey: 'e2b_00' }), AuthenticationError)

const { files, commands, pty } = await Sandbox.connect(sandbox.sandboxId)
await files.write([{ path: 'dir/a "é"', data: 'one' }, { path: 'dir/b', data: '' }])
await files.write('packed', 'two', { gzip: true })
assert.equal(await files.read('dir/a "é"') + await files.read('packed'), 'onetwo')
await files.rename('dir/b', 'dir/c')
assert.deepEqual((await files.list('dir')).map((entry) => entry.name), ['a "é"', 'c'])
assert.equal(await files.makeDir('dir'), false)
await files.remove('dir')
assert.equal(await files.exists('dir'), false)
await assert.rejects(files.read('dir'), FileNotFoundError)
await assert.rejects(files.watchDir('.', () => {}), /not supported by llm-sandbox/)

await assert.rejects(commands.run('echo no >&2; exit 3'), { exitCode: 3, stderr: 'no\n' })
await assert.rejects(commands.run('sleep 600', { timeoutMs: 200 }), TimeoutError)
const cat = await commands.run('cat', { background: true, stdin: true })
await commands.sendStdin(cat.pid, 'typed')
await commands.closeStdin(cat.pid)
assert.equal((await cat.wait()).stdout, 'typed')

let shown = ''
const terminal = await pty.create({ rows: 10, cols: 50, onData: (data) => { shown += Buffer.from(data) } })
await pty.resize(terminal.pid, { rows: 20, cols: 90 })
await pty.sendInput(terminal.pid, Buffer.from('stty size; exit\n'))
await terminal.wait()
assert.match(shown, /20 90/)

const lines = []
const run = await sandbox.runCode('x = 6; print("é\\n", end=""); display({"text/html": "<b>"}, raw=True); x * 7', {
  onStdout: (message) => lines.push(message.line),
})
assert.deepEqual([lines, run.results[0].html, run.text], [['é\n'], '<b>', '42'])
const context = await sandbox.createCodeContext()
assert.equal((await sandbox.runCode('x', { context })).error.name, 'NameError')

const { snapshotId } = await sandbox.createSnapshot()
for (const child of [await Sandbox.create(snapshotId), ...await sandbox.fork()]) {
  assert.equal((await child.runCode('x')).text, '6')
}
assert.equal(await Sandbox.deleteSnapshot(snapshotId), true)

await sandbox.kill()
assert.equal(await sandbox.isRunning(), false)
await assert.rejects(commands.run('true'), SandboxNotFoundError)
console.log('done')
