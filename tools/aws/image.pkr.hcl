# Debian 12 with stbench and the library in /usr/local. `cluster.py image` fills in the variables.
# There is no `required_plugins`, which Debian's Packer 1.6 cannot read: it has the Amazon builder built in.

variable "region" {
  type = string
}

variable "source_archive" {
  type        = string
  description = "The project, as from git archive --format=tar.gz"
}

variable "allow" {
  type        = string
  description = "The only addresses that may reach the builder, in CIDR form"
}

variable "architecture" {
  type    = string
  default = "x86_64"
}

variable "subnet" {
  type        = string
  default     = ""
  description = "A public subnet, for an account that has no default VPC"
}

locals {
  debian_architecture = { x86_64 = "amd64", arm64 = "arm64" }
  builder_type        = { x86_64 = "c6i.xlarge", arm64 = "c6g.xlarge" }
  stamp               = formatdate("YYYYMMDD-hhmmss", timestamp())
}

source "amazon-ebs" "debian" {
  region        = var.region
  subnet_id     = var.subnet
  instance_type = local.builder_type[var.architecture]
  ami_name      = "shared-tensor-${var.architecture}-${local.stamp}"
  tags          = { "shared-tensor" = "image" }

  source_ami_filter {
    owners      = ["136693071363"] # Debian's own account
    most_recent = true
    filters     = { name = "debian-12-${local.debian_architecture[var.architecture]}-*" }
  }

  associate_public_ip_address           = true
  temporary_security_group_source_cidrs = [var.allow]
  ssh_username                          = "admin"
  ssh_clear_authorized_keys             = true
}

build {
  sources = ["source.amazon-ebs.debian"]

  provisioner "file" {
    source      = var.source_archive
    destination = "/tmp/source.tar.gz"
  }

  provisioner "shell" {
    script          = "${path.root}/provision.sh"
    execute_command = "sudo bash '{{ .Path }}' /tmp/source.tar.gz"
  }
}
