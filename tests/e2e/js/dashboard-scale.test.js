// With 10,000 sandboxes, each step must cost no more requests, bytes or elements than with a few.
// The times are only reported.
import assert from 'node:assert/strict'
import { test } from 'node:test'

import { expectTexts, open, press, tile } from './dashboard.js'

const MAX_ELEMENTS = 4000
const MAX_REPLY_BYTES = 100_000
/** Fetching the whole list would take 100. Refreshes add a few on a slow machine. */
const MAX_REQUESTS = 30
const ROUNDS = 5

test('10,000 sandboxes', async (t) => {
  const page = await open(t, '/dashboard/access')
  const link = (name) => page.getByRole('link', { name, exact: true })
  const timesMs = {}
  let replies = []
  page.on('response', (response) => replies.push(Number(response.headers()['content-length'])))

  async function step(name, act, shown) {
    replies = []
    const began = performance.now()
    await act()
    await page.evaluate(`new Promise(function look(found) {
      if (document.querySelector('main').textContent.includes(${JSON.stringify(shown)})) found()
      else setTimeout(look, 2, found)
    })`)
    ;(timesMs[name] ??= []).push(performance.now() - began)
    assert.ok(replies.length > 0 && replies.length <= MAX_REQUESTS, `${name}: ${replies.length} requests`)
    assert.ok(Math.max(...replies) <= MAX_REPLY_BYTES, `${name}: ${Math.max(...replies)} bytes`)
    assert.ok((await page.locator('*').count()) <= MAX_ELEMENTS, name)
  }
  const visit = (query) => () => page.evaluate(`history.pushState(null, '', '/dashboard/sandboxes${query}'); dispatchEvent(new Event('popstate'))`)

  for (let round = 0; round < ROUNDS; round++) {
    await step('100 sandboxes, as a baseline', visit('?m.owner=team-7'), '1–50 of 100')
    await step('all', visit(''), '1–50 of 10,000')
    await step('a search', visit('?q=box-4242'), 'box-4242')
    await step('100 groups', visit('?group=owner'), 'team-99')
    await step('10,000 groups', visit('?group=task_id'), '9,800 smaller groups')
  }
  const median = (times) => Math.round(times.sort((a, b) => a - b)[times.length >> 1])
  for (const [name, times] of Object.entries(timesMs)) t.diagnostic(`${name}: ${median(times)} ms`)

  await link('Sandboxes').click()
  await expectTexts(tile(page, 'Running'), ['10,000'])
  await step('the next page', () => press(page, 'Next'), '51–100 of 10,000')
  await link('box-9949').waitFor()
  await step('the page before', () => press(page, 'Previous'), '1–50 of 10,000')
  await page.getByLabel('Group by').selectOption('owner')
  await step('a group', () => page.getByRole('button', { name: /^team-7 / }).click(), '1–50 of 100')
  await link('box-9907').waitFor()
})
