"""The window itself: start page, header, menus and commands."""
