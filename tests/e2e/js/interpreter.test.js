import assert from 'node:assert/strict'
import { test } from 'node:test'

import { Sandbox, TimeoutError } from '@e2b/code-interpreter'

const sandbox = await Sandbox.create()

test('variables last between calls', async () => {
  await sandbox.runCode('x = 41')
  assert.equal((await sandbox.runCode('x + 1')).text, '42')
})

test('output streams while the cell runs', async () => {
  const code = `import os, time
print("wärten", flush=True)
while not os.path.exists("/tmp/heard"): time.sleep(0.05)`
  const onStdout = () => sandbox.files.write('/tmp/heard', '')
  assert.equal((await sandbox.runCode(code, { onStdout })).logs.stdout.join(''), 'wärten\n')
})

test('a plot is a PNG, and a DataFrame has its data', async () => {
  const plot = await sandbox.runCode('import matplotlib.pyplot as p; p.plot([1, 2]); p.show()')
  assert.equal(Buffer.from(plot.results[0].png, 'base64').toString('latin1', 0, 4), '\x89PNG')
  const frame = await sandbox.runCode('import pandas; pandas.DataFrame({"n": [1, 2]})')
  assert.deepEqual(frame.results[0].data, { n: [1, 2] })
})

test('an error has its traceback', async () => {
  const { error } = await sandbox.runCode('x / 0')
  assert.equal(error.name, 'ZeroDivisionError')
  assert.match(error.traceback, /x \/ 0/)
})

test('a timeout interrupts the cell', async () => {
  await assert.rejects(sandbox.runCode('while True: pass', { timeoutMs: 3000 }), TimeoutError)
  assert.equal((await sandbox.runCode('x')).text, '41')
})

test('contexts work, although the SDK sends no token for them', async () => {
  const context = await sandbox.createCodeContext({ language: 'javascript' })
  await sandbox.runCode('let y = 1', { context })
  assert.equal((await sandbox.runCode('y', { context })).text, '1')
  await sandbox.restartCodeContext(context)
  assert.equal((await sandbox.runCode('y', { context })).error.name, 'ReferenceError')
  await sandbox.removeCodeContext(context)
  assert.deepEqual((await sandbox.listCodeContexts()).map((one) => one.language), ['python'])
})
