import assert from 'node:assert/strict'
import { test } from 'node:test'

import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js'
import { Sandbox } from 'e2b'

const program = "open('/workspace/answer', 'w').write(str(6 * 7))\nprint('done')\n"

test('the E2B SDK does the main job', async () => {
  const metadata = { owner_lane: 'ci@builder-1', 'a b': 'c&d=e+f%20é' }
  const sandbox = await Sandbox.create({ metadata })
  await sandbox.files.write('/workspace/job.py', program)
  assert.equal((await sandbox.commands.run('python3 /workspace/job.py')).stdout, 'done\n')
  assert.equal(await sandbox.files.read('/workspace/answer'), '42')
  const entries = await sandbox.files.list('/workspace')
  assert.deepEqual(entries.map((entry) => entry.name), ['answer', 'job.py'])

  const found = await Sandbox.list({ query: { metadata } }).nextItems()
  assert.deepEqual(found.map((one) => [one.sandboxId, one.metadata]), [[sandbox.sandboxId, metadata]])

  assert.equal(await Sandbox.kill(sandbox.sandboxId), true)
  assert.equal(await sandbox.isRunning(), false)
  assert.equal(await Sandbox.kill(sandbox.sandboxId), false)
})

test('the MCP SDK does the main job', async (t) => {
  const client = new Client({ name: 'test', version: '1' })
  const requestInit = { headers: { Authorization: `Bearer ${process.env.PADDOCK_API_KEY}` } }
  const url = new URL('/mcp', process.env.PADDOCK_URL)
  await client.connect(new StreamableHTTPClientTransport(url, { requestInit }))
  t.after(() => client.close())
  await client.listTools() // makes the SDK check each result against its schema

  async function call(name, args) {
    const result = await client.callTool({ name, arguments: args })
    assert.ok(!result.isError, JSON.stringify(result.content))
    return result.structuredContent
  }

  const metadata = ['owner_lane=ci@builder-1']
  const { sandbox_id } = await call('sandbox_create', { metadata })
  await call('sandbox_files_write', { sandbox_id, path: '/workspace/job.py', content: program })
  const ran = await call('sandbox_exec', { sandbox_id, command: 'python3 /workspace/job.py' })
  assert.deepEqual([ran.exit_code, ran.stdout], [0, 'done\n'])
  const answer = await call('sandbox_files_read', { sandbox_id, path: '/workspace/answer' })
  assert.equal(answer.content, '42')
  const { sandboxes } = await call('sandboxes_list', { metadata })
  assert.deepEqual(sandboxes.map((one) => one.sandbox_id), [sandbox_id])
  await call('sandbox_kill', { sandbox_id })
})
