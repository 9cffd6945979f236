;; Guile's uses of the collector: inline allocation, bignums, weak tables, guardians, deep
;; recursion, continuations and threads. The argument scales the work.
(use-modules (ice-9 threads) (srfi srfi-1))

(define scale (string->number (cadr (command-line))))

(define (check name passed)
  (unless passed (error "failed:" name)))

(define (tree depth)
  (if (zero? depth) (vector 1.5 "leaf") (cons (tree (1- depth)) (tree (1- depth)))))

(define (leaves node)
  (if (pair? node) (+ (leaves (car node)) (leaves (cdr node))) 1))

(define (churn)
  (let ((kept (tree 10)))
    (do ((i 0 (1+ i))) ((= i scale))
      (check 'trees (= (leaves (tree 8)) 256)))
    (leaves kept)))

(define (count-down n)
  (if (zero? n) '() (cons (number->string n) (count-down (1- n)))))

(check 'recursion (equal? (last (count-down (* 100 scale))) "1"))
(check 'bignums (= (/ (fold * 1 (iota 500 1)) (fold * 1 (iota 499 1))) 500))
(check 'continuations
       (= (fold (lambda (i sum) (+ sum (call/cc (lambda (k) (tree 3) (k 1))))) 0 (iota scale))
          scale))

(let ((table (make-weak-key-hash-table))
      (guardian (make-guardian))
      (kept (map list (iota 100))))
  (for-each (lambda (key) (hashq-set! table key (car key))) kept)
  (do ((i 0 (1+ i))) ((= i 1000))
    (hashq-set! table (list i) i)
    (guardian (list 'guarded i)))
  (gc)
  (gc)
  (check 'weak-keys-kept (every (lambda (key) (eqv? (hashq-ref table key) (car key))) kept))
  (check 'weak-keys-dropped (< (hash-fold (lambda (key value count) (1+ count)) 0 table) 300))
  (let await ((returned 0) (tries 0))
    (let ((object (guardian)))
      (cond (object (check 'guarded-intact (eq? (car object) 'guarded))
                    (await (1+ returned) tries))
            ((< returned 800) (check 'guardians (< tries 1000))
                              (usleep 10000)
                              (await returned (1+ tries)))))))

(check 'threads
       (equal? (map join-thread (list-tabulate 3 (lambda (i) (call-with-new-thread churn))))
               '(1024 1024 1024)))
(display "guile is done\n")
