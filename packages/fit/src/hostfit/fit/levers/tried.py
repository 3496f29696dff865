"""The values of --try. The user has a reason for them, so they are tried whatever the evidence."""

from hostfit.envinit import Action, Change, Part, Role

from .lever import Lever, Offer


class TriedValues(Lever):
    ORDER = 0

    def offer(self) -> Offer:
        parts, left_out = [], {}
        for variable, value in self.options.tried_values():
            name = f"{variable}={value}"
            if self.environ.get(variable) == value:
                left_out[name] = "the default runs have that value"
                continue
            # A profile's variables usually yield to the user's, but this one was raced against it.
            action = Action.SET if self.environ.get(variable) else Action.DEFAULT
            change = Change(action, variable, value, "the fastest value of --try")
            parts.append(Part(name, Role.OTHER, "your own value", changes=(change,)))
        return Offer(parts, left_out)
