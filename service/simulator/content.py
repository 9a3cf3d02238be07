"""Believable words for seeded worlds and live activity, chosen by a seeded generator."""

from random import Random

PEOPLE = [
    "maintainer", "ada-quill", "bruno-k", "chen-wei-dev", "dmitri-v", "eleni-p", "farah-n", "gus-hollow",
    "hana-mori", "ines-r", "jomo-a", "kaisa-l", "luis-ortega", "mira-s", "noor-h", "oskar-b",
]  # fmt: skip
BOTS = ["dependabot[bot]", "github-actions[bot]"]
LABELS = [
    ("bug", "d73a4a", "Something does not work"),
    ("enhancement", "a2eeef", "A new feature or request"),
    ("documentation", "0075ca", "The manual needs a change"),
    ("performance", "fbca04", "Too slow or too large"),
    ("good first issue", "7057ff", "A gentle start"),
    ("needs triage", "ededed", None),
    ("regression", "b60205", "It worked in an earlier release"),
    ("dependencies", "0366d6", "Updates a library"),
]
CATEGORIES = ["Q&A", "Q&A", "Ideas", "General", "Show and tell"]

PARTS = [
    "the CSV importer", "the retry queue", "the login form", "the search index", "the PDF export",
    "the billing report", "the settings page", "the cache", "the command line", "the scheduler",
    "the image uploader", "the audit log", "the date picker", "the migration runner",
]  # fmt: skip
SYMPTOMS = [
    "crashes", "hangs", "drops the last row", "leaks memory", "ignores the time zone", "returns a 500",
    "shows stale data", "runs twice", "is ten times slower", "garbles names like Zoë and 李雷",
]  # fmt: skip
CONDITIONS = [
    "on Windows", "behind a proxy", "with an empty file", "after an upgrade", "under load", "at midnight UTC",
    "when the disk is full", "on first run", "with two tabs open", "on a slow connection",
]  # fmt: skip
WISHES = ["a dry-run mode", "keyboard shortcuts", "JSON output", "a progress bar", "a timeout", "paging"]
FILES = ["importer", "queue", "auth", "search", "export", "billing", "settings", "cache", "cli"]

ISSUE_TITLES = ["{part} {symptom} {condition}"] * 3 + ["Add {wish} to {part}", "Document {part}"]
PULL_TITLES = ["Fix {part} {condition}", "Add {wish} to {part}", "Speed up {part}", "Test {part} {condition}"]
QUESTIONS = ["How do I use {part} {condition}?", "Would {wish} suit {part}?", "Who else relies on {part}?"]
ISSUE_BODIES = [
    "### What happened\n\nSince {version}, {part} {symptom} {condition}.\n\n### Steps\n\n"
    "1. Install {version}\n2. Open {part}\n3. Wait about {n} seconds\n\n### Expected\n\nIt finishes cleanly.",
    'We see that {part} {symptom} {condition}:\n\n```\nFile "src/{file}.py", line {n}, in run\n'
    "TimeoutError: no answer after {n} s\n```\n\nGoing back to {version} helps.",
    "It would help our team if {part} had {wish}. We work around it with a script, {n} times a week.",
]
PULL_BODIES = [
    "Until now {part} {symptom} {condition}. This checks for that in `src/{file}.py`.\n\n- [x] Tests\n- [ ] Docs",
    "Adds {wish}, off by default. The change to `{file}.py` is the part worth reading.",
]
COMMENTS = [
    "I can reproduce this on {version}, but only {condition}.",
    "Could you attach the log from {part}? The last {n} lines should do.",
    "Bisected: it began with the change to `{file}.py` in {version}.",
    "Same here. For us {part} also {symptom}.",
    "A workaround until this is fixed:\n\n```sh\nexport RETRY_LIMIT={n}\n```",
    "Thanks, that did it 🎉",
    "I would rather solve this with {wish}. Any objections?",
    "This should be in {version}. Please reopen if {part} still {symptom}.",
]
REVIEW_NOTES = [
    "What happens here {condition}?",
    "Could this move to `{file}.py`, beside the code that uses it?",
    "Why {n}? A named constant would help.",
    "This needs a test.",
    "```suggestion\n    return result or []\n```",
]
VERDICTS = {
    "approved": ["", "Looks good.", "Tried it {condition}; works."],
    "commented": ["", "A few small notes."],
    "changes_requested": ["With this, {part} {symptom} {condition}."],
}
RELEASE_NOTES = ["## Added\n\n- {wish} in {part}\n\n## Fixed\n\n- A fault {condition} in `{file}.py`"]


class Writer:
    def __init__(self, random: Random) -> None:
        self.random = random

    def __getitem__(self, slot: str) -> object:
        """Fill one slot of a template."""
        if slot == "n":
            return self.random.randint(2, 240)
        if slot == "version":
            return f"{self.random.randint(1, 3)}.{self.random.randint(0, 14)}"
        words = {"part": PARTS, "symptom": SYMPTOMS, "condition": CONDITIONS, "wish": WISHES, "file": FILES}
        return self.random.choice(words[slot])

    def write(self, templates: list[str]) -> str:
        text = self.random.choice(templates).format_map(self)
        return text[:1].upper() + text[1:]

    def person(self) -> str:
        return self.random.choice(PEOPLE)

    def author(self) -> str:
        return self.random.choice(BOTS) if self.random.random() < 0.05 else self.person()

    def path(self) -> str:
        return f"src/{self['file']}.py"

    def verdict(self) -> tuple[str, str]:
        state = self.random.choices(list(VERDICTS), (5, 4, 1))[0]
        return state, self.write(VERDICTS[state])
