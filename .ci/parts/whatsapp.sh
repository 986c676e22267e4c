# neonize, whose Python half the WhatsApp tests run, needs libmagic, which `file` brings.
apt_install file
