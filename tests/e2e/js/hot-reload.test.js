// A Vite dev server in the sandbox SANDBOX_ID, seen through previews by a real browser.
import assert from 'node:assert/strict'
import { after, before, test } from 'node:test'

import { Sandbox } from 'e2b'

import { launchBrowser } from './browser.js'

const sandbox = await Sandbox.connect(process.env.SANDBOX_ID)
let browser

/** @param {string} words */
function writeApp(words) {
  const source = `document.body.textContent = ${JSON.stringify(words)}; import.meta.hot.accept();`
  return sandbox.files.write('/workspace/main.js', source)
}

/** @param {string} access */
async function expose(access) {
  const route = `${process.env.PADDOCK_URL}/sandboxes/${sandbox.sandboxId}/ports/5173`
  const headers = { 'X-API-Key': process.env.PADDOCK_API_KEY }
  const response = await fetch(route, { method: 'PUT', headers, body: JSON.stringify({ access }) })
  return response.json()
}

before(async () => {
  await sandbox.files.write('/workspace/index.html', '<script type="module" src="/main.js"></script>')
  await writeApp('')
  const { promise: ready, resolve, reject } = Promise.withResolvers()
  const vite = await sandbox.commands.run('node node_modules/vite/bin/vite.js', {
    cwd: '/workspace',
    background: true,
    timeoutMs: 0,
    onStdout: (text) => void (text.includes('ready in') && resolve()),
  })
  vite.wait().catch((error) => reject(new Error(error.stderr)))
  browser = await launchBrowser()
  await ready
  await vite.disconnect()
})

after(() => browser?.close())

for (const [access, link] of [['public', 'url'], ['token', 'url'], ['token', 'localUrl']]) {
  test(`an edit shows without a page load, at a ${access} ${link}`, async () => {
    await writeApp(`first ${access} ${link}`)
    const page = await browser.newPage({ ignoreHTTPSErrors: true })
    page.setDefaultTimeout(90_000)
    const connected = page.waitForEvent('console', (line) => line.text() === '[vite] connected.')
    await page.goto((await expose(access))[link])
    await connected
    await page.getByText(`first ${access} ${link}`).waitFor()
    assert.equal(new URL(page.url()).search, '')

    await page.evaluate("globalThis.marker = 'same page'")
    await writeApp('second')
    await page.getByText('second').waitFor()
    assert.equal(await page.evaluate('globalThis.marker'), 'same page')
    await page.close()
  })
}
