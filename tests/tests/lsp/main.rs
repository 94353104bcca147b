//! `memlens lsp`, driven by a script and by real editors.

mod commands;
mod expressions;
mod neovim;
mod server;
