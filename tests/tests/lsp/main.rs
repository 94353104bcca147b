//! `memlens lsp`, driven by a script and by real editors.

mod commands;
mod emacs;
mod expressions;
mod helix;
mod neovim;
mod project;
mod server;
