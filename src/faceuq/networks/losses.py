"""The objectives of quality networks."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor


def mated_pairs(person: Tensor, photo: Tensor) -> Tensor:
    """The (n, 2) positions of all mated pairs in a batch. Two copies of one photograph are not a pair."""
    same_person = person[:, None] == person
    other_photo = photo[:, None] != photo
    return (same_person & other_photo).triu(1).nonzero()


def mean_or_zero(losses: Tensor) -> Tensor:
    """The mean, or zero if there are none, so that an empty batch still gives every process a gradient to share."""
    return losses.sum() / max(1, len(losses))


def loser_takes_all(confidence: Tensor, pairs: Tensor, scores: Tensor) -> Tensor:
    """PCNet's loss: the lower confidence of a mated pair's faces must predict the pair's score.

    It is `(min(s1, s2) - y)^2` of Xie et al., section 3.2. Unlike with the printed indicators, a tie has a gradient.
    """
    lower = torch.minimum(confidence[pairs[:, 0]], confidence[pairs[:, 1]])
    return mean_or_zero((lower - scores).square())


def likeness_to_strangers(scores: Tensor, person: Tensor, comparable: Tensor, nearest: int) -> Tensor:
    """For each face of a batch, its mean score to the `nearest` strangers, less what is usual in the batch.

    `scores` are those of all faces against all, and `comparable` is equal for faces whose embeddings share a space.
    """
    is_stranger = (person[:, None] != person) & (comparable[:, None] == comparable)
    highest = scores.where(is_stranger, -math.inf).topk(min(nearest, len(scores))).values
    likeness = highest.where(highest.isfinite(), math.nan).nanmean(1)
    return (likeness - likeness.nanmean()).nan_to_num()


def set_loss(weights: Tensor, units: Tensor, person: Tensor, comparable: Tensor, scale: float) -> Tensor:
    """MNet's objective: the weighted mean of half a person's faces must pick out the other half among the batch.

    `comparable` is equal for faces whose embeddings share a space.
    """
    turn = (person[:, None] == person).tril().sum(1)  # 1 for a person's first face, 2 for their second, ...
    is_even = turn % 2 == 0
    people = person[is_even].unique()  # those with a second face
    members = person == people[:, None]
    even_means = F.normalize((members * is_even * weights) @ units)
    odd_means = F.normalize((members * ~is_even * weights) @ units)

    first_face = members.float().argmax(1)
    space = comparable[first_face]
    logits = (scale * even_means @ odd_means.T).masked_fill(space[:, None] != space, -math.inf)
    finding_even = logits.log_softmax(0).diagonal()
    finding_odd = logits.log_softmax(1).diagonal()
    return mean_or_zero(-(finding_even + finding_odd) / 2)
