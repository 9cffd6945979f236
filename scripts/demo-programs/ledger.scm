;;; A ledger with undo.  Balances live in a persistent search tree, so each payment copies a path
;;; through it, and recent versions stay alive.

(use-modules (ice-9 match))

(define accounts 100000)
(define payments 100000)
(define versions-kept 5000)

;; A tree is () or (account balance left right).
(define (credit tree account amount)
  (match tree
    (() (list account amount '() '()))
    ((key balance left right)
     (cond ((< account key) (list key balance (credit left account amount) right))
           ((> account key) (list key balance left (credit right account amount)))
           (else (list key (+ balance amount) left right))))))

(define (total tree)
  (match tree
    (() 0)
    ((_ balance left right) (+ balance (total left) (total right)))))

(define (pay tree)
  (let ((amount (random 1000)))
    (credit (credit tree (random accounts) (- amount)) (random accounts) amount)))

(define history (make-vector versions-kept '()))

(let loop ((count 0) (tree '()))
  (vector-set! history (modulo count versions-kept) tree)
  (if (< count payments)
      (loop (+ count 1) (pay tree))
      (begin
        (format #t "the books are out by ~a~%" (total tree))
        (exit (zero? (total tree))))))
