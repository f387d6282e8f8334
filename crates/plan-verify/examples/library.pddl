; Robots shelve books in a library whose rooms may be locked.
(define (domain library)
  (:requirements :strips :typing :negative-preconditions :equality)
  (:types book key - item
          robot item - thing
          thing room)
  (:constants lobby - room)
  (:predicates (at ?thing - thing ?room - room)
               (holding ?robot - robot ?item - item)
               (busy ?robot - robot)
               (adjoins ?a ?b - room)
               (locked ?room - room)
               (opens ?key - key ?room - room)
               (shelved ?book - book ?room - room)
               (closed))

  (:action move
    :parameters (?robot - robot ?from ?to - room)
    :precondition (and (at ?robot ?from) (adjoins ?from ?to) (not (locked ?to)))
    :effect (and (at ?robot ?to) (not (at ?robot ?from))))

  (:action pick-up
    :parameters (?robot - robot ?item - item ?room - room)
    :precondition (and (at ?robot ?room) (at ?item ?room) (not (busy ?robot)))
    :effect (and (holding ?robot ?item) (busy ?robot) (not (at ?item ?room))))

  (:action put-down
    :parameters (?robot - robot ?item - item ?room - room)
    :precondition (and (at ?robot ?room) (holding ?robot ?item))
    :effect (and (at ?item ?room) (not (holding ?robot ?item)) (not (busy ?robot))))

  (:action unlock-room
    :parameters (?robot - robot ?key - key ?from ?room - room)
    :precondition (and (at ?robot ?from) (adjoins ?from ?room) (holding ?robot ?key) (opens ?key ?room))
    :effect (not (locked ?room)))

  (:action shelve
    :parameters (?robot - robot ?book - book ?room - room)
    :precondition (and (at ?robot ?room) (holding ?robot ?book) (not (= ?room lobby)) (not (closed)))
    :effect (and (shelved ?book ?room) (not (holding ?robot ?book)) (not (busy ?robot))))

  (:action close
    :parameters ()
    :precondition (not (closed))
    :effect (closed)))
