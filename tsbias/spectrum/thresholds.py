"""Every threshold of the diagnosis. docs/diagnosis.md explains each."""

# Shares of the true energy outside the level.
NEGLIGIBLE = 1e-6  # below it a ratio is undefined
TOO_LITTLE = 1e-3  # below it a band gets no verdict

FAINT_BIN = 1e-2  # of the mean bin's true energy: the heat map leaves a fainter bin blank
INVENTED = 4.0  # the energy ratio from which a peak, or a faint band, is not in the truth
FLAT = 1e-10  # an energy ratio below it is rounding, and its coherence is 0
WELL_APART = 0.1  # the gap between a and ρ, or the gain in ρ from a shift, that counts as a fault
SKILLED = 0.5  # the coherence that a shifted forecast needs in order to be called early or late
FAR_SKILLED = 0.8  # and after a long shift, which also moves a forecast that fades under the taper
LEARNT = 0.25  # the relative error under which a band or a peak is learnt
NO_SKILL = 0.2  # the coherence under which the verdict speaks of no skill
WORTH_A_SENTENCE = 0.05  # the share of the error that a cause needs in the verdict
STANDS_APART = 3.0  # times the others' relative error, from which the verdict names a channel
WORTH_A_REMEDY = 0.01  # the share that scaling must remove for the verdict to advise it

PEAK_SHARE = 2e-3  # the share of the true energy that a peak needs
PEAK_PROMINENCE = 2.0  # times the valleys beside it; more is asked of few windows
MAX_PEAKS = 4

CONFIDENCE = 0.95
RESAMPLES = 400
