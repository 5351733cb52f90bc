import assert from 'node:assert/strict'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { test } from 'node:test'

import { BuildError, Sandbox, Template, waitForPort } from 'e2b'

test('a sandbox from an image with a start command serves at once', async (t) => {
  const fileContextPath = mkdtempSync(join(tmpdir(), 'context-'))
  t.after(() => rmSync(fileContextPath, { recursive: true }))
  writeFileSync(join(fileContextPath, 'index.html'), 'héllo\n')
  const template = Template({ fileContextPath })
    .fromImage(process.env.IMAGE)
    .setWorkdir('/srv')
    .copy('index.html', '.')
    .runCmd('echo $OF_IMAGE | tee -a index.html')
    .setStartCmd('httpd -f -p 8080', waitForPort(8080))
  const log = []
  await Template.build(template, 'from-js', { onBuildLogs: (entry) => log.push(entry.message) })
  assert.ok(log.includes('set'), log.join('\n'))

  const sandbox = await Sandbox.create('from-js')
  const page = await sandbox.commands.run('wget -qO- http://127.0.0.1:8080/')
  assert.equal(page.stdout, 'héllo\nset\n')
})

test('a failed step reports its number and log', async () => {
  const template = Template().fromImage(process.env.IMAGE).runCmd('true').runCmd('echo $((6 * 7)); exit 3')
  await assert.rejects(Template.build(template, 'broken-js'), (error) => {
    assert.ok(error instanceof BuildError)
    assert.match(error.message, /^step 2 failed: .*exit status 3\n42$/)
    return true
  })
})
