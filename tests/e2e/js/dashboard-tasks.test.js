// Each task of the dashboard, done as a person would, in a tenant that has nothing but one app.
import assert from 'node:assert/strict'
import { test } from 'node:test'

import { Sandbox } from 'e2b'

import { MARKUP, PADDOCK_API_KEY, PADDOCK_URL, answer, api, create, expectTexts, open, press, row, signIn, tile } from './dashboard.js'

const TABS = ['Processes', 'Ports', 'Snapshots', 'Logs', 'Audit trail']

const names = (within) => within.locator('tbody a.name')
const heading = (page, name) => page.getByRole('heading', { name, exact: true })
const tab = (page, name) => page.getByRole('navigation', { name: 'Sandbox' }).getByRole('link', { name }).click()
const statusOf = async (key) => (await fetch(`${PADDOCK_URL}/whoami`, { headers: { 'X-API-Key': key } })).status
const liveNames = async () => (await api('GET', '/v2/sandboxes')).map(({ name }) => name).sort()

test('signing in and out, and what an empty tenant is told', async (t) => {
  const page = await open(t, '/dashboard/usage', { key: null })
  await page.getByLabel('API key').fill('e2b_wrong')
  await page.keyboard.press('Enter')
  await page.getByRole('alert').filter({ hasText: 'not valid' }).waitFor()
  await signIn(page, ` ${PADDOCK_API_KEY} `)
  await heading(page, 'No usage in this period').waitFor()

  await page.goto('/dashboard')
  await page.getByText('paddock create --metadata owner=me').waitFor()
  await page.goto('/dashboard/sandboxes/nothing')
  await page.getByRole('alert').filter({ hasText: "'nothing' was not found" }).waitFor()
  await page.goto('/dashboard/nowhere')
  await heading(page, 'There is no such page').waitFor()

  const stored = () => page.evaluate('[sessionStorage.length, localStorage.length, document.cookie]')
  assert.deepEqual(await stored(), [1, 0, ''])
  await press(page, 'Sign out')
  assert.deepEqual(await stored(), [0, 0, ''])
  await page.getByLabel('Stay signed in').check()
  await signIn(page, PADDOCK_API_KEY)
  assert.deepEqual(await stored(), [0, 1, ''])
})

test('the list is live, and its filter and groups are in the URL', async (t) => {
  const page = await open(t, '/dashboard')
  await create({ name: 'parser', metadata: { owner: 'ada', task_id: 'T-1' } })
  await create({ name: 'lexer', metadata: { owner: 'ada', task_id: 'T-2' } })
  await create({ name: 'odd', metadata: { owner: MARKUP, [MARKUP]: 'a&b=c %41+' } })
  await create({ name: 'stray' })
  await api('POST', '/sandboxes/stray/pause')
  await expectTexts(names(page), ['stray', 'odd', 'lexer', 'parser'])
  await expectTexts(tile(page, 'Running'), ['3'])
  const { clientID, region } = await api('GET', '/sandboxes/parser')
  const { name: node } = await api('GET', `/nodes/${clientID}`)
  assert.match(await row(page, 'parser').textContent(), new RegExp(`running5\\dm.*1 vCPU · 512 MiB.*${node}${region}`))

  await press(page, 'Paused')
  await expectTexts(names(page), ['stray'])
  await page.goBack()
  await page.getByRole('searchbox').fill('er')
  await expectTexts(names(page), ['lexer', 'parser'])
  await page.getByRole('searchbox').fill('task_id=T-2')
  await page.keyboard.press('Enter')
  await expectTexts(names(page), ['lexer'])
  assert.equal(new URL(page.url()).search, '?m.task_id=T-2')
  await press(page, 'Remove the filter task_id=T-2')

  await press(page, `${MARKUP}=a&b=c %41+`)
  await page.reload()
  await expectTexts(names(page), ['odd'])
  await answer(page, 'Filter', 'Apply', { Condition: { option: 'lacks' }, 'Key': 'owner' })
  await heading(page, 'No sandbox matches').waitFor()
  await press(page, 'Clear the filter')

  await page.getByLabel('Group by').selectOption('owner')
  await page.reload()
  await expectTexts(page.locator('.group strong'), ['ada', MARKUP, 'No owner'])
  await expectTexts(names(page), ['lexer', 'parser', 'odd', 'stray'])
  await page.getByRole('button', { name: 'ada 2 sandboxes · 2 vCPU · 1 GiB' }).click()
  await expectTexts(names(page), ['odd', 'stray'])
})

test('one sandbox: charts, processes, ports, logs and audit trail', async (t) => {
  const { sandboxID } = await api('GET', '/sandboxes/odd')
  const sandbox = await Sandbox.connect(sandboxID)
  await sandbox.files.write(`/tmp/${MARKUP}`, 'x')
  const server = await sandbox.commands.run('exec python3 -m http.server 8000 -d "$D"', { background: true, envs: { D: MARKUP } })
  await server.disconnect()

  const page = await open(t, '/dashboard')
  await page.getByRole('link', { name: 'odd' }).click()
  await expectTexts(page.locator('figcaption > :first-child'), ['CPU', 'Memory', 'Disk'])
  const memory = page.getByRole('figure', { name: /^Memory: [\d.]+ [KM]iB of 512 MiB/ })
  await memory.press('ArrowLeft')
  await memory.getByText(/^at \d/).waitFor()
  await page.getByRole('region', { name: 'Metadata' }).getByRole('link', { name: MARKUP }).waitFor()

  await tab(page, 'Processes')
  await row(page, `python3 -m http.server 8000 -d ${MARKUP}`).getByRole('cell', { name: /^\d+%$/ }).waitFor()

  await tab(page, 'Ports')
  await answer(row(page, '8000listening'), 'Share', 'Share', { 'Who may open it': { option: 'public' } })
  const [exposure] = await api('GET', '/sandboxes/odd/ports')
  assert.equal(exposure.access, 'public')
  assert.equal(await row(page, '8000').getByRole('link').getAttribute('href'), exposure.localUrl ?? exposure.url)
  await press(row(page, '8000'), 'Revoke')
  await row(page, '8000').getByRole('button', { name: 'Share' }).waitFor()
  assert.equal((await api('GET', '/sandboxes/odd/ports'))[0].url, undefined)

  await tab(page, 'Logs')
  await row(page, `file.write /tmp/${MARKUP}`).waitFor()
  assert.match(await page.locator('tbody tr').first().textContent(), /port\.revoke/)
  await tab(page, 'Audit trail')
  await row(page, `/tmp/${MARKUP}`).getByText('by sandbox token').waitFor()
})

test('one sandbox: snapshot, pause, resume, extend, keep and kill', async (t) => {
  const id = await create({ name: 'worker' })
  const detail = () => api('GET', `/sandboxes/${id}`)
  const page = await open(t, `/dashboard/sandboxes/${id}/snapshots`)

  await answer(page, 'Take a snapshot', 'Take snapshot', { Name: 'before' })
  const sandbox = await Sandbox.connect(id)
  await sandbox.files.write('later', 'x')
  await answer(row(page, 'before'), 'Roll back', 'Roll back')
  assert.equal(await sandbox.files.exists('later'), false)
  await answer(row(page, 'before'), 'Delete', 'Delete')
  await heading(page, 'No snapshots').waitFor()

  const { endAt } = await detail()
  await answer(page, 'Extend', 'Extend')
  assert.ok(Date.parse((await detail()).endAt) - Date.parse(endAt) >= 3_590_000)
  await press(page, 'Pause')
  await page.getByRole('button', { name: 'Resume' }).waitFor()
  assert.equal((await detail()).state, 'paused')
  await press(page, 'Resume')
  await page.getByRole('button', { name: 'Pause' }).waitFor()
  assert.equal((await detail()).state, 'running')

  await tab(page, 'Overview')
  await answer(page, 'Set metadata', 'Save', { Key: 'owner', Value: 'grace' })
  await answer(page, 'Keep', 'Keep', { Reason: MARKUP })
  await page.locator('.notice').filter({ hasText: MARKUP }).waitFor()
  const { kept, metadata } = await detail()
  assert.deepEqual([kept, metadata.owner, metadata.kept_reason], [true, 'grace', MARKUP])
  await press(page, 'Kill')
  await page.getByRole('dialog').getByText('has not been recovered').waitFor()
  await page.keyboard.press('Enter') // on Cancel
  await answer(page, 'Stop keeping', 'Stop keeping')
  assert.equal((await detail()).kept, undefined)

  await answer(page, 'Kill', 'Kill')
  await page.locator('.notice').filter({ hasText: /^Killed by / }).waitFor()
  await page.goto('/dashboard/sandboxes?state=ended')
  await expectTexts(names(page), ['worker'])
})

test('a cleanup is previewed, and kills no more than it showed', async (t) => {
  await create({ name: 'done', metadata: { owner: 'ada', task_status: 'finished' } })
  const page = await open(t, '/dashboard/cleanup')
  const region = (name) => page.getByRole('region', { name, exact: true })
  await page.getByLabel('Owner key').fill('owner')
  await page.getByLabel('Value').fill('ada')
  await press(page, 'Preview')
  await expectTexts(names(region('Would be killed')), ['done'])
  await page.getByLabel('Finished tasks').fill('T-2, T-9')
  assert.equal(await page.getByRole('button', { name: /^Kill/ }).count(), 0)

  await press(page, 'Preview')
  await page.reload()
  await page.getByText('2 of 3 sandboxes can go').waitFor()
  await expectTexts(names(region('Left alone')), ['parser'])
  await expectTexts(names(region('Without an owner')), ['stray'])
  assert.deepEqual(await liveNames(), ['done', 'lexer', 'odd', 'parser', 'stray'])

  await api('PUT', '/sandboxes/parser/metadata', { task_status: 'finished' })
  const lexer = await Sandbox.connect((await api('GET', '/sandboxes/lexer')).sandboxID)
  await lexer.commands.run('git init -q repo && touch repo/unsaved')
  await api('PUT', '/sandboxes/lexer/metadata', { kept_reason: 'unsaved work' })
  await answer(page, 'Kill 2 sandboxes', 'Kill')
  await page.getByText('Killed 1 sandbox. 1 other had changed').waitFor()
  assert.deepEqual(await liveNames(), ['lexer', 'odd', 'parser', 'stray'])

  await answer(page, 'Add a policy', 'Add policy', { 'Name': 'nightly', 'Owner key': 'owner', 'Value': MARKUP })
  await row(region('Policies'), MARKUP).waitFor()
  assert.deepEqual((await api('GET', '/cleanup-policies'))[0].metadata, { owner: MARKUP })
  await answer(row(page, 'nightly'), 'Delete', 'Delete')
  await heading(page, 'No policies').waitFor()
})

test('usage is shown by owner, or by key', async (t) => {
  const page = await open(t, '/dashboard/usage')
  const counts = (owner) => row(page, owner).locator('[data-label=Sandboxes]')
  await expectTexts(counts('ada'), ['3'])
  await expectTexts(counts(MARKUP), ['1'])
  await press(page, '24 hours')
  await page.getByLabel('Group by').selectOption('')
  await page.reload()
  await expectTexts(counts((await api('GET', '/whoami')).name), ['6'])
  await page.getByRole('button', { name: '24 hours', pressed: true }).waitFor()
})

test('keys are made, rotated and revoked, and apps disconnected', async (t) => {
  const page = await open(t, '/dashboard/access')
  const keys = page.getByRole('region', { name: 'API keys' })
  async function secret() {
    const text = await page.getByRole('dialog').locator('code').textContent()
    await press(page, 'Done')
    return text
  }
  await answer(page, 'Create a key', 'Create', { Name: MARKUP, Rights: { option: 'read-only' } })
  const first = await secret()
  await answer(row(keys, MARKUP), 'Rotate', 'Rotate')
  const second = await secret()
  assert.deepEqual([await statusOf(first), await statusOf(second)], [401, 200])

  const reader = await open(t, '/dashboard/sandboxes/parser', { key: second })
  await heading(reader, 'parser').waitFor()
  assert.equal(await reader.locator('main').getByRole('button').count(), 0)
  await expectTexts(reader.getByRole('navigation', { name: 'Main' }).getByRole('link'), ['Sandboxes', 'Cleanup', 'Usage', 'Access'])
  await answer(row(keys, MARKUP), 'Revoke', 'Revoke')
  await reader.getByText('has expired or was revoked').waitFor()

  await answer(row(page, '<b>Agent</b>'), 'Disconnect', 'Disconnect')
  await heading(page, 'No apps are connected').waitFor()
  assert.deepEqual(await api('GET', '/apps'), [])
})

test('a refusal keeps what was typed, and an outage what was shown', async (t) => {
  const page = await open(t, '/dashboard/sandboxes/parser')
  await press(page, 'Set metadata')
  await page.getByLabel('Key').fill('owner')
  await page.getByLabel('Value').fill('somebody else')
  await page.keyboard.press('Enter')
  await page.getByRole('dialog').getByRole('alert').filter({ hasText: 'owner' }).waitFor()
  assert.equal(await page.getByLabel('Value').inputValue(), 'somebody else')
  await page.keyboard.press('Escape')

  await page.context().setOffline(true)
  const warning = page.getByRole('alert').filter({ hasText: 'The API cannot be reached' })
  await warning.waitFor()
  assert.ok(await heading(page, 'parser').isVisible())
  await page.context().setOffline(false)
  await warning.waitFor({ state: 'detached' })
})

test('the keyboard is enough, and keeps its place through a refresh', async (t) => {
  const page = await open(t, '/dashboard')
  const focused = page.locator(':focus')
  async function tabTo(text) {
    for (let presses = 0; presses < 40 && (await page.evaluate('document.activeElement.textContent')) !== text; presses++)
      await page.keyboard.press('Tab')
    assert.equal(await focused.textContent(), text)
  }
  await names(page).first().waitFor()
  await page.keyboard.press('/')
  await page.keyboard.type('pars')
  await expectTexts(names(page), ['parser'])
  await tabTo('parser')
  await create({ name: 'parser-2' })
  await expectTexts(names(page), ['parser-2', 'parser'])
  assert.equal(await focused.textContent(), 'parser')

  await page.keyboard.press('Enter')
  await heading(page, 'parser').waitFor()
  await tabTo('Kill')
  await page.keyboard.press('Enter')
  await tabTo('Kill')
  await page.keyboard.press('Enter')
  await page.getByText('The sandbox was killed.').waitFor()
  assert.ok(!(await liveNames()).includes('parser'))
})

test('every page fits a phone, and follows the theme', async (t) => {
  const page = await open(t, '/dashboard', { viewport: { width: 360, height: 740 }, hasTouch: true, colorScheme: 'dark' })
  async function checkFit() {
    await page.locator('main [aria-busy]').first().waitFor({ state: 'detached' })
    const tooWide = "[...document.querySelectorAll('html, .card')].filter((box) => box.scrollWidth > box.clientWidth).length"
    assert.equal(await page.evaluate(tooWide), 0, page.url())
  }
  await checkFit()
  await page.getByRole('link', { name: 'odd' }).tap()
  await checkFit()
  for (const name of TABS) await tab(page, name).then(checkFit)
  for (const name of ['Cleanup', 'Usage', 'Nodes', 'Access']) await page.getByRole('link', { name }).tap().then(checkFit)

  const red = async () => Number(/\d+/.exec(await page.evaluate('getComputedStyle(document.body).backgroundColor')))
  assert.ok((await red()) < 64)
  await press(page, 'Switch between light and dark')
  await page.reload()
  await heading(page, 'Access').waitFor()
  assert.ok((await red()) > 192)
})

test('the content policy stops markup, should any get through', async (t) => {
  const page = await open(t, '/dashboard')
  const inner = await page.context().newPage() // whose breaches are meant
  await inner.goto('/dashboard')
  await assert.rejects(inner.evaluate("document.body.innerHTML = '<b></b>'"), /TrustedHTML/)
  await assert.rejects(inner.evaluate("trustedTypes.createPolicy('default', {})"), /disallowed/)
})
