terraform {
  required_providers {
    azurerm = {
      source  = "hashicorp/azurerm"
      version = ">= 4.53.0"
    }
  }
}

variable "kubernetes_version" {
  type = string
}

locals {
  group = "shop"
}

resource "azurerm_subnet" "nodes" {
  name                 = "nodes"
  resource_group_name  = local.group
  virtual_network_name = "shop"
  address_prefixes     = ["10.0.0.0/23"]
}

resource "azurerm_kubernetes_cluster" "shop" {
  name                = "shop"
  location            = "westeurope"
  resource_group_name = local.group
  dns_prefix          = "shop"
  kubernetes_version  = var.kubernetes_version

  default_node_pool {
    name                         = "system"
    vm_size                      = "Standard_D2s_v5"
    node_count                   = 3
    orchestrator_version         = var.kubernetes_version
    only_critical_addons_enabled = true
    vnet_subnet_id               = azurerm_subnet.nodes.id

    upgrade_settings {
      max_surge = "1"
    }
  }

  network_profile {
    network_plugin = "azure"
    service_cidr   = "10.1.0.0/16"
    dns_service_ip = "10.1.0.10"
  }

  identity {
    type = "SystemAssigned"
  }
}

resource "azurerm_kubernetes_cluster_node_pool" "web" {
  name                  = "web"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.shop.id
  vm_size               = "Standard_D4s_v5"
  node_count            = 9
  zones                 = ["1", "2", "3"]
  orchestrator_version  = azurerm_kubernetes_cluster.shop.kubernetes_version
  vnet_subnet_id        = azurerm_subnet.nodes.id

  upgrade_settings {
    max_surge                     = "33%"
    drain_timeout_in_minutes      = 30
    node_soak_duration_in_minutes = 2
  }
}
