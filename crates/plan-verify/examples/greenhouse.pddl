; A gardener brings plants in before the frost. Walking and heating have costs.
(define (domain greenhouse)
  (:requirements :adl :action-costs)
  (:types plant room)
  (:predicates (gardener-in ?room - room)
               (stands ?plant - plant ?room - room)
               (carried ?plant - plant)
               (hardy ?plant - plant)
               (safe ?plant - plant)
               (has-stove ?room - room))
  (:functions (total-cost) - number
              (distance ?from ?to - room) - number)

  (:action walk
    :parameters (?from ?to - room)
    :precondition (gardener-in ?from)
    :effect (and (not (gardener-in ?from)) (gardener-in ?to) (increase (total-cost) (distance ?from ?to))))

  (:action take
    :parameters (?plant - plant ?room - room)
    :precondition (and (gardener-in ?room) (stands ?plant ?room) (not (exists (?other - plant) (carried ?other))))
    :effect (and (carried ?plant) (not (stands ?plant ?room)) (not (safe ?plant))))

  (:action set-down
    :parameters (?plant - plant ?room - room)
    :precondition (and (gardener-in ?room) (carried ?plant))
    :effect (and (stands ?plant ?room) (not (carried ?plant))))

  (:action heat
    :parameters (?room - room)
    :precondition (and (gardener-in ?room) (has-stove ?room))
    :effect (and (forall (?plant - plant) (when (stands ?plant ?room) (safe ?plant)))
                 (increase (total-cost) 2.5)))

  (:action wait
    :parameters ()
    :precondition (and)
    :effect (and)))
