"""What each column of the adaptive learner's arrays holds. All are float64.

===========  ================================  ===============================================
features     (slots, classes, FEATURE_WIDTH)   the evidence, and what tuning needs beside it
groups       (groups, GROUP_WIDTH)             the mechanism: strength and forgetting
tallies      (groups, classes, TALLY_WIDTH)    what each group adds to the score, on average
totals       (classes, TOTAL_WIDTH)            the tuning loss's slope and curvature
shared       (SHARED_WIDTH,)                   the clock, the label's scale, shared mechanism
scratch      (classes, SCRATCH_WIDTH, n)       one row's figures; not part of the state
===========  ================================  ===============================================

``classes`` is 1 unless the loss is softmax. Kernels take groups and tallies with the group as the
last axis, so that the columns of a table are neighbours in memory.
"""

FEATURE_WIDTH = 4
Z, H = 0, 1  # a feature's losses so far sum to Z*w + H*w**2/2
STALE_Z, STALE_H = 2, 3  # (Z, H) as the epoch began
DOT_Z, DOT_H = 2, 3  # a live learner has no snapshot, and keeps d(Z, H)/d ln DRIFT here

GROUP_WIDTH = 11
(
    STRENGTH,  # λ, before it is multiplied by shared[COMMON]
    DRIFT,  # q: the variance that a weight is taken to gain each time it is used
    STRENGTH_SLOPE,  # the hypergradient in ln λ since the last step
    DRIFT_SLOPE,
    STRENGTH_SQUARES,  # the sum of squared hypergradients, for AdaGrad
    DRIFT_SQUARES,
    FOLLOWS,  # q as a share of shared[LEVEL_DRIFT], when the learner is not live
    LEAST,  # the least λ
    DUE,  # the value of shared[STEPS] at which the group takes its next step
    HELP,  # the loss that the group has saved; it fades by epoch
    MOVEMENT,  # the loss that its change since the snapshot has saved, beyond chance; it fades
) = range(GROUP_WIDTH)

TALLY_WIDTH = 5
(
    TANGENT_SUM,  # Σ h * d(score)/d ln λ
    TANGENT_MEAN,  # its mean, as the epoch began
    PART_SUM,  # Σ h * the group's part of the score
    PART_MEAN,
    MARK,  # totals[EPOCH_SLOPE] at the group's last step
) = range(TALLY_WIDTH)

TOTAL_WIDTH = 3
EPOCH_SLOPE, EPOCH_CURVATURE, CURVATURE = range(TOTAL_WIDTH)  # over this epoch; over all rows

SHARED_WIDTH = 49
(
    ROWS,  # rows learned
    STEPS,  # rows that tuning has seen
    RECENT_STEPS,  # the same, fading by epoch
    EPOCH_START,
    EPOCH_END,
    AGE,  # Σ h * the snapshot's age in rows; it fades
    COMMON,  # a factor on every group's λ
    COMMON_SLOPE,
    COMMON_SQUARES,
    CONFIDENCE,  # τ: a score is PIVOT + τ * (ORIGIN + Σ w*x - PIVOT)
    CONFIDENCE_SLOPE,
    CONFIDENCE_CURVATURE,
    LEVEL_DRIFT,  # the intercept's q, when the learner is not live
    MEAN_WEIGHT,
    REPEATS,  # how often the rows now arriving have been learned before
    # The rest follow a label that is a number.
    ORIGIN,
    PIVOT,  # the mean score
    UNIT,  # the noise in a score of curvature 1
    MEAN_LABEL,
    LABEL_VARIANCE,
    ERROR_VARIANCE,
    ERROR_SIZE,  # the mean quantile loss
    KINK,  # Huber's threshold, one over the errors' density at the quantile, or see `working`
    NOISE,  # the mean squared slope
    GAIN,  # what a row's weight is multiplied by
    LABEL_LOW,  # the range of the labels that were not wild
    LABEL_HIGH,
    LABEL_SQUARES,  # the sum of their squared deviations
    WILD_LATELY,  # wild labels, less the share of the rows that is tolerated
    TAMED,  # wild labels since the range last took one in
    OWED,  # labels of the tail that are yet to count twice
    FLOOR,  # the least prediction: 0 until a label is negative, and then NO_FLOOR
    TAMES,  # 1, but 0 in a model from before wild values were tamed
    FIRST_LABELS,  # the first of 16
) = range(SHARED_WIDTH - 15)
# The Poisson loss has no use for three of those. It keeps the means that give its dispersion there.
SMALL_ERRORS, SMALLNESS, POSITIVE_SHARE = LABEL_VARIANCE, ERROR_SIZE, NOISE

SCRATCH_WIDTH = 17
(
    PLACE,  # where each of the row's features lies. This and the next four are in scratch[0] alone
    VALUE,
    ITS_STRENGTH,
    ITS_DRIFT,
    ALONE,  # at every eighth: whether those eight `tuning.stand_alone`
    ITS_Z,
    ITS_H,
    WEIGHT,
    VARIANCE,
    STALE_WEIGHT,
    STALE_VARIANCE,
    TO_STRENGTH,  # what each adds to its group's STRENGTH_SLOPE,
    TO_TANGENT,  # TANGENT_SUM,
    TO_PART,  # PART_SUM,
    TO_CHANGE,  # MOVEMENT or DRIFT_SLOPE,
    TESTED,  # and to the score that is tested
    SUMS,
) = range(SCRATCH_WIDTH)
SUMS_WIDTH = 8
# Places in scratch[k, SUMS]: a score and its loss's slope and curvature, fresh and stale.
FRESH, STALE = 0, 3
SLOPE, CURVE = 1, 2  # after the score
SPREAD = 6  # the variance of the fresh score
LABEL = 7  # as it was learned
