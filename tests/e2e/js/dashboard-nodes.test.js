// The operator's pages, on a fleet of node0, which has one sandbox, and the empty node1.
import assert from 'node:assert/strict'
import { test } from 'node:test'

import { PADDOCK_URL, answer, api, expectTexts, open, press, row, tile } from './dashboard.js'

const stateOf = async (name) => (await api('GET', `/nodes/${name}`)).state
const visit = (page, name) => page.getByRole('link', { name, exact: true }).first().click()

test('nodes are listed by region, and a token for another is made', async (t) => {
  const page = await open(t, '/dashboard/nodes')
  await expectTexts(page.getByRole('region', { name: 'Region eu' }).locator('a.name'), ['node0', 'node1'])
  await expectTexts(tile(page, 'Running sandboxes'), ['1'])
  await expectTexts(row(page, 'node0').locator('[data-label=Running]'), ['1'])

  await answer(page, 'Add a node', 'Make a token')
  const command = await page.getByRole('dialog').locator('code').textContent()
  assert.match(command, new RegExp(`--join ${PADDOCK_URL} --join-token \\S{20,}$`))
})

test('an empty node is cordoned, drained and removed', async (t) => {
  const page = await open(t, '/dashboard/nodes')
  await visit(page, 'node1')
  await press(page, 'Cordon')
  await page.getByRole('button', { name: 'Uncordon' }).waitFor()
  assert.equal(await stateOf('node1'), 'cordoned')
  await answer(page, 'Drain', 'Drain')
  await page.getByText('It can be shut down or removed').waitFor()
  await answer(page, 'Remove', 'Remove')
  await expectTexts(page.locator('tbody a.name'), ['node0'])
})

test('a drain names what cannot move, and a removal asks before it gives that up', async (t) => {
  const page = await open(t, '/dashboard/nodes/node0')
  await answer(page, 'Drain', 'Drain')
  await page.getByText('1 sandbox left, of which 1 cannot move').waitFor()
  assert.notEqual(await page.locator('[data-label="Why it cannot move"]').textContent(), '')

  await press(page, 'Remove')
  await press(page.getByRole('dialog'), 'Remove')
  await page.getByRole('dialog').locator('input:invalid').waitFor()
  await press(page, 'Cancel')
  await press(page, 'Uncordon')
  await page.getByRole('button', { name: 'Cordon', exact: true }).waitFor()
  assert.equal(await stateOf('node0'), 'active')

  await page.locator('tbody a.name').click()
  await page.getByRole('heading', { name: 'resident' }).waitFor()
})
