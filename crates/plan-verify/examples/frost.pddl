; Every plant that is not hardy has to be in a heated room.
(define (problem frost)
  (:domain greenhouse)
  (:objects fern ivy lemon - plant
            shed porch hothouse - room)
  (:init (gardener-in shed) (has-stove hothouse) (hardy ivy)
         (stands fern porch) (stands ivy porch) (stands lemon hothouse)
         (= (total-cost) 0)
         (= (distance shed porch) 3) (= (distance porch shed) 3)
         (= (distance porch hothouse) 4) (= (distance hothouse porch) 4))
  (:goal (forall (?plant - plant) (or (hardy ?plant) (safe ?plant))))
  (:metric minimize (total-cost)))
