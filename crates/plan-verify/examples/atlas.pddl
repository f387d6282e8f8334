; The atlas belongs in the archive, and the archive's key lies in the study.
(define (problem atlas)
  (:domain library)
  (:objects robot1 - robot
            study archive - room
            atlas diary - book
            brass-key - key)
  (:init (at robot1 lobby) (at atlas lobby) (at diary study) (at brass-key study)
         (adjoins lobby study) (adjoins study lobby) (adjoins lobby archive) (adjoins archive lobby)
         (locked archive) (opens brass-key archive))
  (:goal (and (shelved atlas archive) (not (busy robot1)))))
