;;; gcbench.c in Scheme, for Guile, with the same command line and report.
;;; The run with prepare=1 does no work: it is there so that Guile compiles this file unmeasured.

(use-modules (srfi srfi-1) (srfi srfi-4))

(define (setting name)
  "The number in the last NAME=VALUE on the command line, or #f."
  (let* ((prefix (string-append name "="))
         (given (find (lambda (word) (string-prefix? prefix word)) (reverse (command-line)))))
    (and given (string->number (substring given (string-length prefix))))))

(define nodes-made 0)

(define (node-new left right)
  (set! nodes-made (1+ nodes-made))
  (vector left right 0 0))

(define (nodes-at-depth depth)
  (1- (ash 2 depth)))

(define (build-top-down node depth)
  (when (> depth 0)
    (vector-set! node 0 (node-new #f #f))
    (vector-set! node 1 (node-new #f #f))
    (build-top-down (vector-ref node 0) (1- depth))
    (build-top-down (vector-ref node 1) (1- depth)))
  node)

(define (build-bottom-up depth)
  (if (= depth 0)
      (node-new #f #f)
      (node-new (build-bottom-up (1- depth)) (build-bottom-up (1- depth)))))

(define (count-nodes node)
  (if node
      (+ 1 (count-nodes (vector-ref node 0)) (count-nodes (vector-ref node 1)))
      0))

(define (for-each-below count action)
  (do ((i 0 (1+ i))) ((= i count))
    (action i)))

;; A store that the compiler cannot remove, so that a dropped tree is really built.
(define dropped #f)
(define (drop! tree)
  (set! dropped (vector-length tree)))

(define (gcbench stretch-depth kept-depth deepest doubles)
  (define (damaged)
    (error "the collector damaged data that was still in use"))
  (drop! (build-bottom-up stretch-depth))
  (let ((kept (build-top-down (node-new #f #f) kept-depth))
        (array (make-f64vector doubles)))
    (for-each-below doubles (lambda (i) (f64vector-set! array i i)))
    (do ((depth 4 (+ depth 2))) ((> depth deepest))
      (let ((trees (quotient (* 2 (nodes-at-depth stretch-depth)) (nodes-at-depth depth))))
        (for-each-below trees (lambda (i) (drop! (build-top-down (node-new #f #f) depth))))
        (for-each-below trees (lambda (i) (drop! (build-bottom-up depth))))))
    (unless (= (count-nodes kept) (nodes-at-depth kept-depth))
      (damaged))
    (for-each-below doubles (lambda (i) (unless (= (f64vector-ref array i) i) (damaged))))))

(unless (setting "prepare")
  (apply gcbench (map setting '("stretch-depth" "kept-depth" "depth" "doubles")))
  (simple-format #t "checksum=~a\n" nodes-made))
