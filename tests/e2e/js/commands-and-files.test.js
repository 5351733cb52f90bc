import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { test } from 'node:test'

import * as e2b from 'e2b'

const sandbox = await e2b.Sandbox.create({ envs: { FROM: 'sandbox' } })
const { commands, files, pty, git } = sandbox

test('a command has output, an exit code, a user and variables', async () => {
  const done = await commands.run('echo $FROM $OWN $(whoami) $PWD', {
    envs: { OWN: 'own' },
    user: 'root',
    cwd: '/tmp',
  })
  assert.equal(done.stdout, 'sandbox own root /tmp\n')
  await assert.rejects(commands.run('printf é >&2; exit 3'), { exitCode: 3, stderr: 'é' })
})

test('a background command is listed, fed, followed again and killed', async () => {
  const first = await commands.run('cat', { background: true, stdin: true })
  await first.disconnect()
  assert.deepEqual((await commands.list()).map((one) => one.pid), [first.pid])

  const echoed = Promise.withResolvers()
  const second = await commands.connect(first.pid, { onStdout: echoed.resolve })
  const input = commands.streamInput(first.pid)
  await input.send('streamed')
  assert.equal(await echoed.promise, 'streamed')
  await input.close()
  await commands.sendStdin(first.pid, ', sent')
  await commands.closeStdin(first.pid)
  assert.equal((await second.wait()).stdout, 'streamed, sent')

  const sleeper = await commands.run('sleep 300', { background: true })
  assert.deepEqual([await sleeper.kill(), await sleeper.kill()], [true, false])
})

test('a terminal is resized', async () => {
  const shown = []
  const terminal = await pty.create({ cols: 80, rows: 24, onData: (data) => shown.push(data) })
  await pty.resize(terminal.pid, { cols: 100, rows: 30 })
  await pty.sendInput(terminal.pid, Buffer.from('stty size; exit\n'))
  await terminal.wait()
  assert.match(Buffer.concat(shown).toString(), /30 100/)
})

test('files round-trip in every encoding', async () => {
  const data = randomBytes(1_000_000)
  const blob = new Blob([data])
  for (const [body, options] of [[blob], [blob.stream()], [blob, { gzip: true }]]) {
    await files.remove('data')
    await files.write('data', body, options)
    assert.ok(data.equals(await files.read('data', { format: 'bytes' })))
  }

  const names = ['back\\slash', 'empty', 'quo"te', 'é中']
  const written = await files.write(names.map((name) => ({ path: `odd/${name}`, data: '' })))
  assert.deepEqual(written.map((entry) => entry.name), names)
  assert.deepEqual((await files.list('odd')).map((entry) => entry.name), names)
  assert.equal(await files.read('odd/empty'), '')

  await files.write('tagged', 'x', { metadata: { author: 'me' } })
  const { size, permissions, metadata } = await files.getInfo('tagged')
  assert.deepEqual([size, permissions, metadata], [1, '-rw-r--r--', { author: 'me' }])
})

test('a watch sees a write', async () => {
  await files.makeDir('seen')
  const seen = Promise.withResolvers()
  const watch = await files.watchDir('seen', (event) => event.type === 'write' && seen.resolve(event))
  await files.write('seen/file', 'x')
  assert.equal((await seen.promise).name, 'file')
  await watch.stop()
})

test('signed URLs work with a plain fetch', async () => {
  const body = new FormData()
  body.append('file', new Blob(['signed']))
  assert.equal((await fetch(await sandbox.uploadUrl('a b'), { method: 'POST', body })).status, 200)
  const url = await sandbox.downloadUrl('a b', { useSignatureExpiration: 60 })
  assert.equal(await (await fetch(url)).text(), 'signed')
})

test('the git helpers commit', async () => {
  await git.init('/home/user/repo', { initialBranch: 'main' })
  await files.write('repo/file', 'x')
  await git.add('/home/user/repo')
  await git.commit('/home/user/repo', 'First', { authorName: 'T', authorEmail: 't@example.test' })
  assert.equal((await git.status('/home/user/repo')).isClean, true)
})

test('each mistake has its error type', async () => {
  await assert.rejects(files.read('/missing'), e2b.FileNotFoundError)
  await assert.rejects(files.list('/missing'), e2b.FileNotFoundError)
  await assert.rejects(commands.connect(999999), e2b.NotFoundError)
  await assert.rejects(commands.run('true', { cwd: '/missing' }), e2b.InvalidArgumentError)
  await assert.rejects(commands.run('true', { user: 'nobody-here' }), e2b.AuthenticationError)
  await assert.rejects(commands.run('sleep 300', { timeoutMs: 200 }), e2b.TimeoutError)
})

test('a sandbox that is killed under a command is reported as such', async () => {
  const sleeper = await commands.run('sleep 300', { background: true })
  await sandbox.kill()
  await assert.rejects(sleeper.wait(), (error) => {
    assert.ok(error instanceof e2b.TimeoutError)
    return /killed or reached its end of life/.test(error.message)
  })
  await assert.rejects(files.read('data'), /was not found/)
  await assert.rejects(commands.run('true'), e2b.TimeoutError)
})
