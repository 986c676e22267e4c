# The MCP reference servers, and Playwright's server with Chromium.
dir=.cache/mcp
PATH="$PWD/$dir/node/bin:$PATH"
if ! command -v npm >/dev/null || ! node -e 'process.exit(+(parseInt(process.versions.node) < 20))'; then
    micromamba create -y -q -p "$PWD/$dir/node" -c conda-forge 'nodejs>=20'
    hash -r
fi
command -v chromium >/dev/null || apt_install chromium
command -v Xvfb >/dev/null || apt_install xvfb # a screen for the window in which the owner signs in
if [ ! -x $dir/venv/bin/mcp-server-time ]; then
    uv venv -q --clear $dir/venv
    env -u UV_CONSTRAINT uv pip install -q --python $dir/venv mcp-server-time==2026.10.19
fi
if [ ! -d $dir/node_modules/@playwright/mcp ]; then
    npm install --silent --prefix $dir --ignore-scripts --no-audit --no-fund \
        @modelcontextprotocol/server-everything@2026.8.31 @playwright/mcp@0.0.88
fi
