// Runs inside a Node process that pulse is asking. It only looks, and keeps nothing.
({
  // An inspector's call interrupts whatever is running, so that lies below it on the stack.
  stack(onlyAwaits) {
    const { prepareStackTrace, stackTraceLimit } = Error
    try {
      Error.stackTraceLimit = 100
      Error.prepareStackTrace = (_, calls) => calls
      return new Error().stack
        .filter(call => call.getFileName() && (!onlyAwaits || call.isAsync()))
        .map(call => [call.getFileName(), call.getLineNumber() - 1, call.getColumnNumber() - 1,
          call.getFunctionName() || ''])
    } finally {
      Object.assign(Error, { prepareStackTrace, stackTraceLimit })
    }
  },

  // A loop that polls has gone on to a new promise by the time that the heap has been searched.
  promisePrototype() {
    this.newest = []
    this.unhook = this.require && this.require('v8').promiseHooks?.onInit(promise => {
      if (this.newest.push(promise) > 5000) this.unhook()
    })
    return Object.getPrototypeOf((async () => {})())
  },

  // The async functions that await each of these promises. V8 lists those in a stack trace, by
  // following the chain that leads on from the running function. So one is made to lead to each
  // promise, through a `then` that never settles it.
  async awaiting(promises) {
    if (this.unhook) this.unhook()
    const traces = [...this.newest, ...promises.slice(0, 20000)].map(promise => {
      const trace = (async () => { await 0; return this.stack(true) })()
      const link = function (executor) { executor(found, () => found([])); return promise }
      let found
      const result = new Promise(resolve => { found = resolve })
      trace.constructor = { [Symbol.species]: link }
      trace.then()
      return result
    })
    const distinct = new Set((await Promise.all(traces)).map(each => JSON.stringify(each)))
    return [...distinct].map(each => JSON.parse(each)).filter(each => each.length)
  },

  // Its scope has Node's table of timers. A socket's timer is real, also under fake timers.
  timerMethod() {
    const socket = new (this.require('net').Socket)().setTimeout(1)
    const timer = Object.getOwnPropertySymbols(socket).map(key => socket[key]).find(v => v?.refresh)
    socket.setTimeout(0)
    return timer.refresh
  },

  // The test or hook that has begun and not ended, as its name and its function or file. The
  // candidates may include mocha's runner, or the root of node:test.
  test(...candidates) {
    const key = Object.getOwnPropertySymbols(globalThis).find(s => /JEST_STATE/.test(s.description))
    const jest = key && (globalThis[key].currentlyRunningTest ?? this.jestHook(globalThis[key]))
    if (jest) return [jest.name ?? jest.type, jest.fn]
    const vitest = globalThis.__vitest_worker__?.current
    if (vitest?.result?.state === 'run') return [vitest.name, (vitest.file ?? vitest).filepath]
    const mocha = candidates.find(each => each.currentRunnable && each.state !== 'stopped')
    if (mocha) return [mocha.currentRunnable.fullTitle(), mocha.currentRunnable.fn]
    const begun = test => (test.subtests ?? []).concat(Object.values(test.hooks ?? {}).flat())
      .filter(each => each.startTime && !each.endTime).flatMap(each => [each, ...begun(each)])
    const last = candidates.filter(each => each.harness).flatMap(begun).at(-1)
    return last ? [last.name, last.fn] : []
  },

  // The last beforeAll or afterAll that has begun, while jest is still listening for errors.
  jestHook({ rootDescribeBlock, parentProcess }) {
    const inOrder = ({ hooks = [], children = [] }) => [
      ...hooks.filter(hook => hook.type === 'beforeAll'), ...children.flatMap(inOrder),
      ...hooks.filter(hook => hook.type === 'afterAll')]
    const running = parentProcess?.listeners('uncaughtException').some(call => call.name === 'uncaught')
    return running && inOrder(rootDescribeBlock).filter(hook => 'seenDone' in hook).at(-1)
  },

  // What keeps the event loop alive, each as a kind, a name and the functions that it would call.
  open(lists = {}, immediates = {}) {
    const timers = []
    for (const list of Object.values(lists)) {
      for (let each = list._idlePrev; each && each !== list; each = each._idlePrev) timers.push(each)
    }
    const listeners = (...emitters) => emitters.flatMap(
      each => Object.values(each?._events ?? {}).flat().map(call => call?.listener ?? call))
    const found = timers.filter(timer => timer.hasRef())
      .map(timer => [timer._repeat ? 'interval' : 'timeout', `${timer._idleTimeout}`, timer._onTimeout])
    if (immediates.head) found.push(['timeout', '0', immediates.head._onImmediate])
    const agents = new Set(), handles = process._getActiveHandles()
    for (const each of handles) {
      const type = each.constructor?.name, request = each._httpMessage
      if (request?.agent) agents.add(request.agent)
      if (each.spawnfile) {
        found.push(['child', each.spawnargs.join(' '), ...listeners(each, each.stdout)])
      } else if (each.listening) {
        const at = each.address()
        found.push(['server', at.port ? `${at.address}:${at.port}` : at, ...listeners(each)])
      } else if (each.remotePort) {
        const kind = each.server?.listening === false ? 'closing' : !request ? 'connection'
          : request.res?.complete ? 'unread' : 'request'
        found.push([kind, `${each.remoteAddress}:${each.remotePort}`,
          ...listeners(each, request, request?.res, each.server)])
      } else if (/^udp/.test(each.type)) {
        found.push(['udp', '', ...listeners(each)])
      } else if (/Watcher|FSEvent/.test(type)) {
        found.push(['watcher', '', ...listeners(each)])
      } else if (type === 'MessagePort') {
        found.push(['thread', 'behind a MessagePort', ...listeners(each)])
      } else if (each.fd === 0 && each.readableFlowing) {
        found.push(['stdin', 'stdin', ...listeners(each)])
      } else if (each._handle?.constructor.name === 'Pipe' && !each._isStdio && each.fd !== 0
        && !handles.some(child => child.stdio?.includes(each))) {
        // The output of a child that has exited, or else a connection to a local socket.
        const fromChild = each.listeners('close').some(call => /maybeClose/.test(call))
        found.push([fromChild ? 'output' : 'connection', '', ...listeners(each)])
      }
    }
    for (const agent of agents) {
      for (const [host, [first]] of Object.entries(agent.requests ?? {})) {
        found.push(['queued', host.replace(/:+$/, ''), ...listeners(first)])
      }
    }
    return found
  },

  idleTime() { return this.require('perf_hooks').performance.nodeTiming.idleTime },
  listeners: event => process.listeners(event),
  fakesTimers: () => Boolean(globalThis.setTimeout?.clock || globalThis.setTimeout?._isMockFunction),
  require: typeof require === 'function' && require,
})
