"""Protects the folders outside the build that a project has FetchContent fill.

In a new build folder, CMake empties such a folder and downloads it again, with whatever a user has
changed there. So hostfit has the project take a filled one as it is.
"""

import re

from .downloads import is_filled, source_folder
from .request import Value
from .sources import Tree
from .survey import Survey

# With this, FetchContent touches nothing, and a survey still shows what the project declares.
ONLY_DECLARE = {"FETCHCONTENT_FULLY_DISCONNECTED": "ON"}


def may_fill_own_folders(tree: Tree) -> bool:
    return bool(re.search(r"(?i)FetchContent_Declare\s*\([^)]*\sSOURCE_DIR\s", tree.code))


def filled_folders(survey: Survey) -> dict[str, Value]:
    values: dict[str, Value] = {}
    for call in survey.named("fetchcontent_declare"):
        folder = source_folder(call.words)
        is_fetched = any(word == "URL" or word.endswith("_REPOSITORY") for word in call.words)
        if folder and is_fetched and not folder.is_relative_to(survey.folder) and is_filled(folder):
            name = f"FETCHCONTENT_SOURCE_DIR_{call.words[0].upper()}"
            values.setdefault(name, Value(str(folder), "an earlier download"))
    return values
