;; ECL's uses of the collector: its own roots, tables, bignums, weak pointers, finalizers, threads
;; and the heap limit. SCALE in the environment scales the work.
(defvar *scale* (parse-integer (ext:getenv "SCALE")))
(defvar *finalized* 0)

(defun tree (depth)
  (if (zerop depth) (vector 1.5d0 "leaf") (cons (tree (1- depth)) (tree (1- depth)))))

(defun leaves (node)
  (if (consp node) (+ (leaves (car node)) (leaves (cdr node))) 1))

(defun churn ()
  (let ((kept (tree 10)))
    (dotimes (i *scale*) (assert (= (leaves (tree 7)) 128)))
    (leaves kept)))

(let ((table (make-hash-table :test 'equal)))
  (dotimes (i (* 20 *scale*))
    (setf (gethash (format nil "key ~d" i) table) (expt 7 (+ 30 (mod i 50)))))
  (churn)
  (assert (= (gethash "key 3" table) (expt 7 33))))

(let* ((kept (list 'kept))
       (strong (ext:make-weak-pointer kept))
       (weak (loop for i below 500 collect (ext:make-weak-pointer (vector i)))))
  (dotimes (i 500) (ext:set-finalizer (vector i) (lambda (object) (list object (incf *finalized*)))))
  (dotimes (i 3) (ext:gc t) (churn))
  (assert (eq (ext:weak-pointer-value strong) kept))
  (assert (< (count-if #'ext:weak-pointer-value weak) 100))
  (assert (> *finalized* 400)))

(assert (equal (mapcar #'mp:process-join
                       (loop repeat 3 collect (mp:process-run-function "churn" #'churn)))
               '(1024 1024 1024)))

(ext:set-limit 'ext:heap-size (* 64 1024 1024))
(assert (eq :exhausted
            (handler-case (loop repeat 1000 collect (make-array 100000))
              (ext:storage-exhausted () :exhausted))))

(format t "ecl is done~%")
(ext:quit 0)
