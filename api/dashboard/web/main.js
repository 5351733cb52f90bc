// Signs in, and shows the page that the URL names.
import { ApiError, forgetKey, keyEvents, storedKey } from './core/api.js'
import { explain } from './core/format.js'
import { currentSegments, startRouter } from './core/router.js'
import { signIn } from './core/session.js'
import { signInPage } from './pages/sign-in.js'
import { shell } from './shell.js'
import { closeDialogs } from './ui/dialogs.js'
import { button, empty } from './ui/parts.js'

const app = /** @type {HTMLElement} */ (document.getElementById('app'))

/** @type {ReturnType<typeof shell> | undefined} */
let frame
let visit = new AbortController()

function leavePage() {
  visit.abort()
  visit = new AbortController()
  closeDialogs()
}

function showPage() {
  leavePage()
  frame?.show({ signal: visit.signal, segments: currentSegments(), query: new URLSearchParams(location.search) })
}

function enter() {
  frame = shell(() => signOut())
  app.replaceChildren(frame.element)
  showPage()
}

/** @param {string} [reason] */
function signOut(reason) {
  forgetKey()
  leavePage()
  frame = undefined
  app.replaceChildren(signInPage(enter, reason))
  app.querySelector('input')?.focus()
}

async function start() {
  const key = storedKey()
  if (!key) return signOut()
  try {
    await signIn(key)
  } catch (error) {
    if (error instanceof ApiError && error.status === 401) return // see `refused`
    return app.replaceChildren(empty('alert', 'Paddock is not answering', explain(error), button('Try again', start)))
  }
  enter()
}

keyEvents.addEventListener('refused', () => signOut('Your key has expired or was revoked. Sign in with another.'))
startRouter(showPage)
start()
