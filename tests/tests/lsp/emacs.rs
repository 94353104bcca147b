//! Emacs in batch mode, set up with the very Lisp that the manual gives.

use crate::project::{editor, kernels, manual_blocks};
use memlens_tests::{have_tools, run};

const OPEN: &str = r#"
(find-file "kernels.c")
(defmacro await (form) `(while (not ,form) (accept-process-output nil 0.05)))
"#;

const LSP_MODE: &str = r#"
(setq lsp-auto-guess-root t lsp-auto-configure nil lsp-enabled-clients '(memlens) lsp-response-timeout 170)
(lsp)
(await (eq (lsp--workspace-status (car (lsp-workspaces))) 'initialized))
(memlens-next-hotspot)
(princ (format "line %d\n" (line-number-at-pos)))
(princ (lsp-request "textDocument/hover" (lsp--text-document-position-params)))
(memlens-sql "select 6 * 7 * 101")
(princ (with-current-buffer "*memlens*" (buffer-string)))
"#;

const EGLOT: &str = r#"
(setq eglot-sync-connect t eglot-connect-timeout 170)
(apply #'eglot--connect (eglot--guess-contact))
(forward-line (1- (string-to-number (getenv "CHASE_LINE"))))
(princ (jsonrpc-request (eglot-current-server) :textDocument/hover (eglot--TextDocumentPositionParams)))
"#;

#[test]
#[ignore = "needs Emacs with lsp-mode and Eglot; `cargo xtask editors` runs it"]
fn the_manuals_set_ups_show_a_recording_in_emacs() {
    if !have_tools(&["emacs"]) {
        return;
    }
    let (sandbox, chase) = kernels();
    sandbox.run(&["git", "init", "--quiet"]).success();
    sandbox.record(&[], &["./kernels", "chase_l2"]).success();
    let session = |parts: &[&str]| {
        let script =
            sandbox.write("session.el", format!("(package-initialize)\n{}", parts.concat()));
        let mut emacs = editor(&sandbox, &["emacs", "--batch", "-l", &script]);
        let shown = run(emacs.env("CHASE_LINE", chase.to_string())).success().stdout;
        assert!(shown.contains("Pointer chase") && shown.contains("run 1"), "{shown}");
        shown
    };
    let [lsp_mode, eglot] = manual_blocks("elisp")[..] else { panic!("two set-ups") };
    let shown = session(&[lsp_mode, OPEN, LSP_MODE]);
    assert!(shown.contains(&format!("line {chase}\n")) && shown.contains("4242"), "{shown}");
    session(&["(require 'eglot)", eglot, OPEN, EGLOT]);
}
