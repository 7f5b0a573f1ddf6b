import { tmpdir } from 'node:os';
import { isAbsolute, join } from 'node:path';
import { Questions } from '../control/questions.ts';
import { exited, failed } from '../core/ending.ts';
import { errorCode, explain, UserError } from '../core/errors.ts';
import type { Caps } from '../core/limits.ts';
import type { Notice } from '../core/notices.ts';
import type { Report } from '../core/report.ts';
import { reportWithoutRun } from '../history/run-head.ts';
import { closeDeadTerminalsAtExit } from '../process/descriptors.ts';
import { LoopbackServer } from '../proxy/server.ts';
import { Upstream } from '../proxy/upstream.ts';
import { keptFolder, removeKeptFolder } from '../system/kept-files.ts';
import { startExport } from '../telemetry/start.ts';
import { type LaunchListener, runLoop } from './loop/loop.ts';
import { joinParentRun } from './nested-link.ts';
import { Notifier } from './notify/notifier.ts';
import { type RunConfig, redactorFor } from './run-config.ts';
import type { RunServices } from './session.ts';
import { Session } from './session.ts';
import type { Result, SessionHandle, SessionListener, SessionMessage } from './session-handle.ts';
import { Supervisor } from './supervisor.ts';
import { warmUp } from './warm-up.ts';

/** What the caller of a run wants to hear of. */
export interface RunHooks extends Pick<RunServices, 'onUsed' | 'dryRun'> {
  onStart?(run: { id: string; caps: Caps }): void;
  onNotice?(notice: Notice): void;
  onLaunchEnded?: LaunchListener;
  /** Wraps the wait between the command's end and the report. */
  whileFinishing?(wait: Promise<Report>): Promise<Report>;
}

function temporaryFolder(): string {
  // The folder holds sockets, whose paths must stay short through several levels of nesting,
  // and mean the same in every working directory.
  const base = !isAbsolute(tmpdir()) || Buffer.byteLength(tmpdir()) > 50 ? '/tmp' : tmpdir();
  try {
    return keptFolder(join(base, 'budget-'));
  } catch (error) {
    throw new UserError(`Cannot make a folder in ${base} (${errorCode(error)}).`, {
      hint: 'Point TMPDIR at a folder that you can write to.',
    });
  }
}

/** Joins the run around this process, or else starts the loopback server and a session on it. */
async function openSession(
  config: RunConfig,
  services: Omit<RunServices, 'server' | 'questions'>,
  listener: SessionListener,
): Promise<SessionHandle> {
  if (process.env.BUDGET_URL) return joinParentRun(process.env.BUDGET_URL, config, listener);
  const upstream = new Upstream(process.env, config.routing !== undefined, config.routing?.networks);
  const server = await new LoopbackServer(upstream).listen();
  const session = await Session.open(config, { ...services, server, questions: new Questions() }, listener);
  void warmUp(server, config);
  return session;
}

/**
 * One run, from its start to its report. It takes over this process's signals and orphans, so it needs
 * a process of its own. It throws only if the run never began.
 */
export async function superviseRun(config: RunConfig, hooks: RunHooks): Promise<Report> {
  closeDeadTerminalsAtExit();
  const notifyCommand = hooks.dryRun ? undefined : (config.notify ?? process.env.BUDGET_NOTIFY?.trim());
  const notifier = notifyCommand ? await Notifier.start(notifyCommand, redactorFor(config.masks)) : undefined;
  try {
    const report = await runToReport(config, hooks, notifier);
    notifier?.end(report);
    return report;
  } catch (error) {
    notifier?.end(reportWithoutRun(config.command, process.env, failed(explain(error))));
    throw error;
  }
}

async function runToReport(config: RunConfig, hooks: RunHooks, notifier: Notifier | undefined): Promise<Report> {
  const exporter = config.options.otel && !hooks.dryRun ? startExport() : undefined;
  const dir = temporaryFolder();
  let supervisor: Supervisor | undefined;
  const early: SessionMessage[] = [];
  try {
    const isFullScreen = (): boolean => supervisor?.isFullScreen() ?? false;
    const stated = { ...config, trace: exporter?.request };
    const session = await openSession(stated, { ...hooks, dir, isFullScreen }, (message) => {
      if (message.type === 'notice') hooks.onNotice?.({ code: message.code, message: message.message });
      else if (message.type === 'alert') notifier?.alert(message.alert);
      else if (message.type === 'telemetry') exporter?.add(message.event);
      else if (supervisor) supervisor.handle(message);
      else early.push(message);
    });
    const { shownCommand: command, role, cwd } = config;
    notifier?.begin(
      { id: session.access.id, command, role, cwd },
      redactorFor(config.masks, session.access.secret),
      (code) => session.notice('notify_failed', `The --notify command exited with ${code}.`),
    );
    if (exporter) exporter.onNotice = ({ code, message }) => session.notice(code, message);
    let result: Result;
    try {
      supervisor = new Supervisor(config, session, dir);
      for (const message of early) supervisor.handle(message);
      hooks.onStart?.({ id: session.access.id, caps: session.caps });
      result = config.loop
        ? await runLoop(config.command, config.loop, supervisor, hooks.onLaunchEnded)
        : await runOnce(config.command, supervisor);
    } catch (error) {
      result = { agentExitCode: null, ending: failed(explain(error)) };
    }
    const finishing = session.finish(result);
    const report = await (hooks.whileFinishing?.(finishing) ?? finishing);
    return exporter ? await exporter.finish(report) : report;
  } finally {
    await supervisor?.close();
    removeKeptFolder(dir);
  }
}

async function runOnce(command: string[], supervisor: Supervisor): Promise<Result> {
  const code = await supervisor.launch({ command });
  return { agentExitCode: code ?? null, ending: exited(code ?? 0) };
}
