# The libraries that the documents skill installs, for the sandbox's Python. Tests serve them.
apt_install python3
if [ ! -d .cache/documents ]; then
    env -u UV_CONSTRAINT uv tool run -q pip download -q --only-binary :all: -d .cache/documents.part \
        --python-version "$(/usr/bin/python3 -c 'import sys; print(*sys.version_info[:2], sep=".")')" \
        openpyxl==3.1.5 formualizer==0.13.0 python-docx==1.2.0 python-pptx==1.0.2 \
        matplotlib==3.11.2 reportlab==5.2.0 pypdf==7.4.2
    mv .cache/documents.part .cache/documents
fi
