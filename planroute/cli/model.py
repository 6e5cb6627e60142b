"""The model that the options name."""

from typing import Any

from langchain_core.language_models import BaseChatModel

from planroute.models.load import load_model
from planroute.models.local import LocalModel
from planroute.state.errors import SetupError


def chosen_model(name: str, base_url: str | None) -> BaseChatModel:
    model = load_model(name, **({"base_url": base_url} if base_url else {}))
    if base_url and isinstance(model, LocalModel):
        raise SetupError("--base-url needs the name of the server's model: add --model openai:NAME.")
    return model


def warm_up(model: BaseChatModel, given: dict[str, Any]) -> None:
    """Load the embedded model now if the turn is sure to need it, as its download bar cannot share the screen."""
    if isinstance(model, LocalModel) and given.get("plan") is None:
        model.load()
