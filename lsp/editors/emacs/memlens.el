;;; memlens.el --- Memory costs in the source, through lsp-mode  -*- lexical-binding: t -*-

;;; Commentary:

;; Runs `memlens lsp' beside a buffer's other language servers.

;;; Code:

(require 'lsp-mode)

(defcustom memlens-settings '(:diagnostics "figures")
  "The server's settings, as a property list."
  :type '(plist)
  :group 'lsp-mode)

(lsp-register-client
 (make-lsp-client
  :server-id 'memlens
  :add-on? t
  :new-connection (lsp-stdio-connection '("memlens" "lsp"))
  :activation-fn (lsp-activate-on "c" "cpp" "rust" "go")
  :initialization-options (lambda () memlens-settings)))

(defun memlens--execute (name &optional value)
  "Run the server's command NAME at point, with VALUE."
  (with-lsp-workspace (or (lsp-find-workspace 'memlens (buffer-file-name))
                          (user-error "No memlens server is running for this buffer"))
    (let ((argument (append (lsp--text-document-position-params) (list :value (or value "")))))
      (lsp-request "workspace/executeCommand"
                   (list :command (concat "memlens." name) :arguments (vector argument))))))

(defun memlens-record (command)
  "Record COMMAND, or if that is empty the command of the run that is shown."
  (interactive "sRecord (empty: the same again): ")
  (memlens--execute "record" command))

(defun memlens-cancel ()
  "End the recording, and keep no run."
  (interactive)
  (memlens--execute "cancel"))

(defun memlens-select-run ()
  "Choose the run to show."
  (interactive)
  (memlens--execute "selectRun"))

(defun memlens-select-baseline ()
  "Choose the run to compare with."
  (interactive)
  (memlens--execute "selectBaseline"))

(defun memlens-hotspots ()
  "List the costliest lines."
  (interactive)
  (lsp-show-xrefs (lsp--locations-to-xref-items (memlens--execute "hotspots")) nil t))

(defun memlens-next-hotspot ()
  "Go to the hotspot that ranks after this line."
  (interactive)
  (let ((spot (or (memlens--execute "nextHotspot") (user-error "No costly lines are known"))))
    (find-file (lsp--uri-to-path (lsp:location-uri spot)))
    (goto-char (lsp--position-to-point (lsp:range-start (lsp:location-range spot))))))

(defun memlens-sql (query)
  "Show the answer to QUERY."
  (interactive "sQuery: ")
  (let ((answer (memlens--execute "sql" query)))
    (with-output-to-temp-buffer "*memlens*" (princ answer))))

(provide 'memlens)
;;; memlens.el ends here
