// What the dashboard's browser tests share.
import assert from 'node:assert/strict'
import { after, before } from 'node:test'

import { launchBrowser } from './browser.js'

export const { PADDOCK_URL, PADDOCK_API_KEY } = process.env
const PATIENCE_MS = 60_000

/** Would run a script, load an image and break out of an attribute, if it were ever markup. */
export const MARKUP = `"><img src=/pwned onerror="window.pwned=1"><script>window.pwned=1</script>`

let browser
before(async () => void (browser = await launchBrowser()))
after(() => browser.close())

export async function api(method, path, body) {
  const response = await fetch(PADDOCK_URL + path, {
    method,
    headers: { 'X-API-Key': PADDOCK_API_KEY },
    body: body && JSON.stringify(body),
  })
  const text = await response.text()
  assert.ok(response.ok, `${method} ${path}: ${text}`)
  return text && JSON.parse(text)
}

export async function create(fields) {
  return (await api('POST', '/v2/sandboxes', { templateID: 'base', runtime: 'container', type: 'small', timeout: 3600, ...fields })).sandboxID
}

export async function signIn(page, key) {
  await page.getByLabel('API key').fill(key)
  await page.keyboard.press('Enter')
  await page.getByRole('navigation', { name: 'Main' }).waitFor()
}

/**
 * A signed-in tab. The test fails if a script throws, the content policy is broken, markup comes to
 * life, or anything is asked for but the dashboard's files and the routes in /openapi.json.
 */
export async function open(t, path, { key = PADDOCK_API_KEY, ...options } = {}) {
  const routes = Object.keys((await api('GET', '/openapi.json')).paths).map((route) => new RegExp(`^${route.replace(/{\w+}/g, '[^/]+')}$`))
  const context = await browser.newContext({ baseURL: PADDOCK_URL, ...options })
  context.setDefaultTimeout(PATIENCE_MS)
  const page = await context.newPage()
  const faults = []
  page.on('pageerror', (error) => faults.push(error.stack))
  page.on('console', (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()))
  page.on('request', (request) => {
    const { origin, pathname } = new URL(request.url())
    const isKnown = pathname.startsWith('/dashboard') || routes.some((route) => route.test(pathname))
    if (origin !== PADDOCK_URL || !isKnown) faults.push(`asked for ${request.url()}`)
  })
  t.after(async () => {
    const planted = await page.locator('body :is(script, img:not([src$="icon.svg"]))').count()
    await context.close()
    assert.deepEqual({ faults, planted }, { faults: [], planted: 0 })
  })

  await page.goto(path)
  if (key) await signIn(page, key)
  return page
}

export function press(within, name) {
  return within.getByRole('button', { name, exact: true }).click()
}

/** Presses a button, fills in the dialog that it opens, and confirms. */
export async function answer(within, name, verb, fields = {}) {
  await press(within, name)
  const dialog = (within.page?.() ?? within).getByRole('dialog').filter({ has: (within.page?.() ?? within).locator('form') })
  for (const [label, value] of Object.entries(fields)) {
    const control = dialog.getByLabel(new RegExp(`^${label}`))
    await (value.option ? control.selectOption(value.option) : control.fill(value))
  }
  await press(dialog, verb)
  await dialog.waitFor({ state: 'detached' })
}

export function row(within, text) {
  return within.locator('tbody tr').filter({ hasText: text })
}

/** Waits until the locator's elements have exactly these texts. */
export async function expectTexts(locator, expected) {
  const deadline = Date.now() + PATIENCE_MS
  let texts
  while (JSON.stringify((texts = await locator.allTextContents())) !== JSON.stringify(expected) && Date.now() < deadline)
    await new Promise((resolve) => setTimeout(resolve, 50))
  assert.deepEqual(texts, expected)
}

export function tile(page, label) {
  return page.locator('.tiles > div').filter({ hasText: label }).locator('strong')
}
