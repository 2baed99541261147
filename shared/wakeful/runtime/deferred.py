"""Agents, tools and the built-in programs. Most local commands use none, so `wiring` loads this file on first use."""

from wakeful.agents import drafting, turn
from wakeful.agents.agent_call import call_agent
from wakeful.agents.models.calls import provider
from wakeful.kernel.access.tools import Tool
from wakeful.kernel.engine.execution import Execution
from wakeful.kernel.operations.commands import run_tool
from wakeful.kernel.runs.lifecycle import Ending
from wakeful.runtime import probes
from wakeful.tools.apps import AppDescribe, AppRead, AppWrite
from wakeful.tools.asking import AskAgent, AskPerson, RunAutomation
from wakeful.tools.get_time import GetTime
from wakeful.tools.http.request import HttpRequest
from wakeful.tools.knowledge import ConversationSearch, SkillRead
from wakeful.tools.machines import MachineEdit, MachineExec, MachineRead, MachineSave, MachineWrite
from wakeful.tools.memory import MemoryForget, MemorySave, MemorySearch
from wakeful.tools.messages import attending, delivery
from wakeful.tools.messages.send_message import SendMessage
from wakeful.tools.repo import RepoFetch, RepoPush
from wakeful.tools.scheduling import ScheduleTask, SetHeartbeat

__all__ = ["built_in_tools", "call_agent", "delivery", "drafting", "probes", "provider", "run_tool", "run_turn"]


def run_turn(execution: Execution) -> Ending:
    with attending.attend(execution):
        return turn.run(execution)


def built_in_tools() -> list[Tool]:
    return [
        AppDescribe(),
        AppRead(),
        AppWrite(),
        AskAgent(),
        AskPerson(),
        ConversationSearch(),
        GetTime(),
        HttpRequest(),
        MachineEdit(),
        MachineExec(),
        MachineRead(),
        MachineSave(),
        MachineWrite(),
        MemoryForget(),
        MemorySave(),
        MemorySearch(),
        RepoFetch(),
        RepoPush(),
        RunAutomation(),
        ScheduleTask(),
        SendMessage(),
        SetHeartbeat(),
        SkillRead(),
    ]
