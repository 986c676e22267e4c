"""Declares the chat gateway `folder`. It loads with the settings, so it imports little."""

from gateways.service import ChatService, ChatSettings, SetupQuestion


class FolderSettings(ChatSettings):
    path: str = ""  # where the messages are; whoever can write there can speak as anyone


SERVICE = ChatService(
    adapter="yabby_dice.folder_adapter:FolderChat",
    settings=FolderSettings,
    steps=["Make a folder. To chat, save YOUR_NAME.txt there, and read YOUR_NAME.log."],
    questions=[SetupQuestion("path", "The folder", secret=False)],
    needs_token=False,
)
