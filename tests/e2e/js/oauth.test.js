// The official MCP SDK signs in through a real browser, starting from nothing but the server's URL.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { test } from 'node:test'

import { UnauthorizedError } from '@modelcontextprotocol/sdk/client/auth.js'
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js'

import { launchBrowser } from './browser.js'

const { PADDOCK_URL, PADDOCK_API_KEY } = process.env
const NAME = '<b>Tester</b> & "co"'

function provider(redirectUrl, kept) {
  return {
    redirectUrl,
    clientMetadata: { client_name: NAME, redirect_uris: [redirectUrl], token_endpoint_auth_method: 'none' },
    clientInformation: () => kept.client,
    saveClientInformation: (client) => void (kept.client = client),
    tokens: () => kept.tokens,
    saveTokens: (tokens) => void (kept.tokens = tokens),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
    redirectToAuthorization: (url) => void (kept.signIn = url),
    invalidateCredentials: () => void (kept.tokens = undefined),
  }
}

test('an app signs in, works, refreshes and is locked out', async (t) => {
  const app = createServer((_, response) => response.end('Welcome back')).listen(0, '127.0.0.1')
  await once(app, 'listening')
  const browser = await launchBrowser()
  t.after(() => browser.close().then(() => app.close()))

  const kept = {}
  const authProvider = provider(`http://127.0.0.1:${app.address().port}/back`, kept)
  const transport = () => new StreamableHTTPClientTransport(new URL(`${PADDOCK_URL}/mcp`), { authProvider })
  const first = transport()
  await assert.rejects(new Client({ name: 'tester', version: '1' }).connect(first), UnauthorizedError)

  const page = await browser.newPage()
  await page.goto(kept.signIn.href)
  assert.equal(await page.getByRole('heading').textContent(), `Let ${NAME} use your sandboxes?`)
  await page.getByLabel('API key').fill('e2b_wrong')
  await page.getByRole('button', { name: 'Allow' }).click()
  assert.match(await page.getByRole('alert').textContent(), /not valid/)
  await page.getByLabel('API key').fill(` ${PADDOCK_API_KEY} `)
  await page.keyboard.press('Enter')
  await page.getByText('Welcome back').waitFor()
  await first.finishAuth(new URL(page.url()).searchParams.get('code'))

  const client = new Client({ name: 'tester', version: '1' })
  await client.connect(transport())
  t.after(() => client.close())
  const list = () => client.callTool({ name: 'sandboxes_list', arguments: {} })
  assert.deepEqual((await list()).structuredContent, { sandboxes: [] })

  const spent = kept.tokens.refresh_token
  kept.tokens.access_token += 'expired'
  assert.deepEqual((await list()).structuredContent, { sandboxes: [] })
  assert.notEqual(kept.tokens.refresh_token, spent)

  const headers = { 'X-API-Key': PADDOCK_API_KEY }
  const apps = await (await fetch(`${PADDOCK_URL}/apps`, { headers })).json()
  const { appID } = apps.find(({ name }) => name === NAME)
  assert.equal((await fetch(`${PADDOCK_URL}/apps/${appID}`, { method: 'DELETE', headers })).status, 204)
  await assert.rejects(list(), UnauthorizedError)
})
