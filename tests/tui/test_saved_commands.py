from tests.support import write_files


async def test_a_saved_command_completes_is_in_help_and_does_not_shadow_ours(
    app, server, workspace
):
    files = {
        ".claude/commands/review.md": "---\ndescription: Look [b]hard[/b]\n---\nReview $1.",
        ".claude/commands/help.md": "Their help.",
    }
    write_files(workspace, files)
    async with app() as user:
        await user.enters("/help")
        await user.sees("Toggle the cards")
        assert not server.requests
        await user.presses("escape")
        await user.pastes("/rev")
        await user.sees("Look [b]hard[/b]")
        await user.presses("tab", "a", "enter")
        await user.sees("❯ /review a", "stands for")
        await user.waits_for_rest()
        assert "Review a." in server.requests[-1].last
        await user.enters("/project:help")
        await user.sees("❯ /project:help")
        await user.waits_for_rest()
        assert "Their help." in server.requests[-1].last
