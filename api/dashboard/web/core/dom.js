// Elements are made only here, and a string is always text. The content policy allows no other way.

/** @typedef {Node | string | number | null | undefined | false} Leaf */
/** @typedef {Leaf | (Leaf | (Leaf | Leaf[])[])[]} Content */
/** @typedef {(event: any) => unknown} Handler */
/** @typedef {Record<string, string | number | boolean | Handler | null | undefined>} Attributes */

/** @type {WeakMap<EventTarget, Record<string, Handler>>} */
const handlers = new WeakMap()

/** @param {Event} event */
function dispatch(event) {
  if (event.currentTarget) handlers.get(event.currentTarget)?.[event.type]?.(event)
}

/**
 * @param {Element} element
 * @param {Record<string, Handler>} byType
 */
function listen(element, byType) {
  handlers.set(element, byType)
  for (const type of Object.keys(byType)) element.addEventListener(type, dispatch)
}

/**
 * @param {Content[]} content
 * @returns {Node[]}
 */
function nodesOf(content) {
  return content
    .flat(3)
    .filter((leaf) => leaf || leaf === 0)
    .map((leaf) => (leaf instanceof Node ? leaf : new Text(String(leaf))))
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes A function named `onclick` handles clicks. False leaves one out.
 * @param {Content[]} content
 */
function furnish(element, attributes, content) {
  /** @type {Record<string, Handler>} */
  const byType = {}
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') byType[name.slice('on'.length)] = value
    else if (value === true) element.setAttribute(name, '')
    else if (typeof value === 'string' || typeof value === 'number') element.setAttribute(name, String(value))
  }
  listen(element, byType)
  element.append(...nodesOf(content))
  return element
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {...Content} content
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...content) {
  return furnish(document.createElement(tag), attributes, content)
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {...Content} content
 */
export function svg(tag, attributes, ...content) {
  return furnish(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, content)
}

/** @param {Node} node */
function identityOf(node) {
  return `${node.nodeName} ${(node instanceof Element && node.getAttribute('data-key')) || ''}`
}

/**
 * @param {Node} shown
 * @param {Node} wanted
 */
function morph(shown, wanted) {
  if (!(shown instanceof Element && wanted instanceof Element)) {
    if (shown.nodeValue !== wanted.nodeValue) shown.nodeValue = wanted.nodeValue
    return
  }
  for (const name of shown.getAttributeNames()) if (!wanted.hasAttribute(name)) shown.removeAttribute(name)
  for (const { name, value } of wanted.attributes) if (shown.getAttribute(name) !== value) shown.setAttribute(name, value)
  listen(shown, handlers.get(wanted) ?? {})
  patch(shown, [...wanted.childNodes])
}

/**
 * Gives `parent` this content, changing as little as it can, so that focus, selections and scrolling
 * survive a refresh. Elements with a `data-key` keep their identity when their neighbours change.
 * @param {Element} parent
 * @param {...Content} content
 */
export function patch(parent, ...content) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map()
  for (const node of parent.childNodes) {
    const identity = identityOf(node)
    if (!spare.get(identity)?.push(node)) spare.set(identity, [node])
  }
  const nodes = nodesOf(content).map((wanted) => {
    const shown = spare.get(identityOf(wanted))?.shift()
    if (shown) morph(shown, wanted)
    return shown ?? wanted
  })
  for (const node of [...spare.values()].flat()) node.remove()

  let next = parent.firstChild
  for (const node of nodes) {
    if (node === next) next = next.nextSibling
    else parent.insertBefore(node, next)
  }
}
