import { execFileSync } from 'node:child_process'

import { chromium } from 'playwright-core'

/** The system's Chromium, headless. */
export function launchBrowser() {
  return chromium.launch({
    executablePath: execFileSync('sh', ['-c', 'command -v chromium']).toString().trim(),
    args: ['--disable-quic', '--disable-background-networking', '--disable-component-update'],
  })
}
