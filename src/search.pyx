"""Exact search: a cheap screen drops rows that provably lose, and the rest are ranked.

The answer is defined by keys.pxi alone: a float64 sum with a fixed order, ties going to the
lower index. A row can enter a query's results only if its key is at most that query's limit:
the radius, or a key that k rows are known not to exceed. The screen has to pass every such row.
What else it passes costs time and nothing more.

The bound
---------
Move the origin to the gallery's centre, and scale a typical row to length 1. Round each row x,
and each query q, to integer codes times a step of its own: x̃ = sₓ·codes. Measure what was lost,
eₓ ≥ ‖x − x̃‖. The tile gives the codes' product I exactly, and q̃·x̃ = s_q·sₓ·I. Let D be the
distance that the limit allows. If ‖q − x‖ ≤ D, the triangle inequality gives

    ‖q̃ − x̃‖ ≤ R + eₓ, with R = D + e_q,       (near)
    ‖q − x̃‖ ≤ D + eₓ.                         (far)

Square either, use q·x̃ ≤ q̃·x̃ + e_q‖x̃‖ in the second, and it takes the form

    α·sₓ·I + β·eₓ + γ·‖x̃‖ − (‖x̃‖² − eₓ²) + τ ≥ 0,

with α = 2s_q and (β, γ, τ) = (2R, 0, R² − ‖q̃‖²) when near, (2D, 2e_q, D² − ‖q‖²) when far. The
first is tighter for close neighbours, the second for a query far outside the gallery. For dot
products, q·x ≤ q̃·x̃ + ‖q‖eₓ + e_q‖x̃‖ gives the same form without the term in brackets.

Rounding
--------
Let ε = (d + 8)·2⁻⁵², which bounds the relative error of any float64 sum here.

- A key is within ε of the true square (of ‖q‖‖x‖, for products), and 1e-300 more if it
  underflows. D is widened by both.
- A centred row is narrowed to float32 and multiplied by 1/sₓ there. That moves it by under 2⁻²²
  of its length, which eₓ includes, as it does the rounding of its own float32 sum.
- The test is evaluated in float32. Each term is rounded fewer than 8 times, by 2⁻²⁴ each, so each
  is moved in the row's favour by 2⁻²⁰ + ε of its size. The first term is at most 2‖q̃‖‖x̃‖, so its
  share goes into γ. τ gets ε(R² + ‖q‖²) for its own cancellation, and 1e-30 for any underflow.
- Codes have length below 2^15.5, so by Cauchy–Schwarz I fits an int32.
- A row or query longer than 1e15 could overflow float32. It gets terms that always pass.

Bytes are their own codes. Nothing is lost, and every sum is a whole number below 2⁵³, so
‖q̃‖² + ‖x̃‖² − 2I is the key itself.

Putting off the ranking
-----------------------
Most rows that pass are later beaten, so a row is first listed with bounds on its key. With
a = ‖q̃ − x̃‖² and e = e_q + eₓ, the triangle inequality puts ‖q − x‖² within e(2√a + e) of a, and
2√a ≤ a/c + c for any c > 0. Likewise q·x is within ‖q‖eₓ + e_q‖x̃‖ of q̃·x̃. These are evaluated in
float32, and widened by twice the screen's margin times the most that the key could be,
(‖q̃‖ + ‖x̃‖ + e)² or (‖q‖ + e_q)(‖x̃‖ + eₓ). That covers their rounding and the key's, and the same
constants as above cover underflow. What is too long to screen has infinite bounds.

A value that k upper bounds do not exceed is a limit, and a row whose lower bound is beyond the
limit is dropped unranked. Every row that is left is ranked, so no bound reaches the answer. The
first limit comes from the upper bounds of a whole block of rows, before any of them is listed.
Where many rows are left, those under the limit are ranked first: their keys give a lower one.
"""

include "buffer.pxi"
include "ordering.pxi"
include "keys.pxi"
include "gallery.pxi"
include "rounding.pxi"
include "encoding.pxi"
include "pairs.pxi"
include "lists.pxi"
include "ranking.pxi"
include "direct.pxi"
include "tree.pxi"
include "bounds.pxi"
include "screen.pxi"
include "costs.pxi"
include "batch.pxi"
