// The names under which Pi, the main model and stored sessions know the parts of this extension.
export const SUBAGENT_TOOL = "subagent";
export const CONTROL_TOOL = "subagent_control";
export const FLOW_TOOL = "subagent_flow";

export const WRITING_TOOLS = ["bash", "powershell", "edit", "write"];
export const READ_ONLY_TOOLS = ["read", "grep", "find", "ls", "git_read"];

/** The type of the custom session entries that record runs. */
export const JOURNAL_ENTRY = "subagent-runs";

/** The type of the messages that carry background results. Their details list the runs' ids. */
export const RESULT_MESSAGE = "subagent-result";

/** The kind of the usage entries that hold what children spent. */
export const USAGE_KIND = "subagent";

/** The guest emits this on `pi.events`, with a context, while its child has time to load things. */
export const WARM_EVENT = "pi-subagent:warm";

/** The folders, below a checkout's root, that hold a landing while it is under way or after it was cut short. */
export const LANDING_FOLDERS = { inGit: ".git/subagent-landing", inRoot: ".subagent-landing" };
