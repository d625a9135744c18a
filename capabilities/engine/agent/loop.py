"""The loop of a tiny agent and of the built-in host. This is where the budget is kept."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from capabilities.common.errors import Failure
from capabilities.engine import worker
from capabilities.engine.agent.state import Agent, Allowance, Findings, Seen, TurnResult, Wanted
from capabilities.engine.programs import Programs
from capabilities.engine.runs.events import ModelCalled
from capabilities.engine.runs.run import Run
from capabilities.engine.settings import Model

Act = Callable[[list[Wanted]], list[Seen]]

NO_MODEL = "No model is set. Start Waterline with one, such as --model ollama:NAME or --model anthropic:NAME."
MIN_OUTPUT_TOKENS = 512


def take_turn(agent: Agent, allowance: Allowance, model: Model) -> TurnResult:
    """Prompts, backends and checks are slow to import, and only the child needs them."""
    from capabilities.engine.agent import turn

    return turn.take_turn(agent, allowance, model)


@dataclass(frozen=True)
class Loop:
    model: Model
    programs: Programs

    def allowance(self, run: Run, steps: int) -> Allowance:
        """A prompt gets at most half of what is left, and the answer a quarter. The rest is slack for the estimate."""
        left = run.card.budget - run.digest.tokens.model
        context = self.model.context
        most_output = max(context // 2, MIN_OUTPUT_TOKENS)
        return Allowance(
            left=left,
            prompt=min(context, left // 2),
            output=min(most_output, left // 4),
            steps=steps,
            window=context + most_output,
            seconds=run.clock.left(),
        )

    def step(self, run: Run, agent: Agent, number: int) -> TurnResult:
        """Take one turn in a child, and charge it to the run."""
        started = time.monotonic()
        work = partial(take_turn, agent, self.allowance(run, run.card.steps - number + 1), self.model)
        result = worker.call(self.programs, work, run.clock, self.programs.folder)
        usage = result.usage
        tokens = run.digest.tokens
        tokens.model += usage.prompt + usage.output
        if agent.messages:
            tokens.host = tokens.model
            tokens.context = usage.prompt
        if usage.prompt:
            seconds = round(time.monotonic() - started, 3)
            run.emit(
                ModelCalled(number, seconds, tokens.model, run.card.budget, usage.prompt, usage.output, usage.text)
            )
        return result

    def converse(self, run: Run, agent: Agent, act: Act) -> Findings:
        """Ask, `act` on the calls and ask again, until the model finishes."""
        for number in range(1, run.card.steps + 1):
            result = self.step(run, agent, number)
            if result.failure:
                raise result.failure
            if result.findings:
                return result.findings
            agent = result.agent
            agent.seen += act(result.calls)
        raise Failure("steps", "The model did not finish within the card's steps.")
