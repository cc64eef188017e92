from drydock.agent.shell import CommandError


class RecordingShell:
    """A shell that runs nothing. `replies` maps a program to its output, or to None if it fails."""

    def __init__(self, **replies):
        self.replies = replies
        self.commands = []

    def run(self, *command, check=True):
        words = [str(word) for word in command]
        self.commands.append(words)
        reply = self.replies.get(words[0], "")
        if reply is None and check:
            raise CommandError(words, 1, "it failed", "")
        return reply or ""
